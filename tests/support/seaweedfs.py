"""A real S3 server, which checks signatures and what each identity may read."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import tools
from tests.support.processes import LOOPBACK, free_ports, running
from tests.support.s3 import S3Access

_PARTS = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class SeaweedFS:
    admin: S3Access
    readers: dict[str, S3Access]  # By bucket: an identity that may read that one and no other.


@contextmanager
def seaweedfs(folder: Path, private_buckets: Sequence[str] = ()) -> Iterator[SeaweedFS]:
    names = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    endpoint = f"http://{LOOPBACK}:{ports['s3.port']}"
    admin = S3Access(endpoint, "admin", secrets.token_hex())
    readers = {bucket: S3Access(endpoint, f"{bucket}-reader", secrets.token_hex()) for bucket in private_buckets}

    identities = [_identity(admin, ["Admin", "Read", "List", "Write"])]
    identities += [_identity(reader, [f"Read:{bucket}", f"List:{bucket}"]) for bucket, reader in readers.items()]
    (folder / "identities.json").write_text(json.dumps({"identities": identities}))

    options = ports | {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "master.peers": "none",  # A lone master need not wait for an election.
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 200,  # Each bucket takes several volumes.
        "volume.preStopSeconds": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "identities.json",
        "s3.ip.bind": LOOPBACK,
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [tools.weed(), "server", *(f"-{name}={value}" for name, value in options.items())]
    try:
        with running(command, folder / "weed.log", admin.accepts_writes):
            for bucket in private_buckets:
                admin.create_bucket(bucket)
            yield SeaweedFS(admin, readers)
    finally:
        # No option moves these sockets, and the server is too slow at stopping to remove them itself.
        for part in _PARTS:
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


def _identity(access: S3Access, actions: list[str]) -> dict[str, object]:
    credentials = [{"accessKey": access.key_id, "secretKey": access.secret}]
    return {"name": access.key_id, "credentials": credentials, "actions": actions}
