"""One identity at an S3 server, in the form that each client library wants."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

# Always given, or PyIceberg would ask AWS which region a bucket is in.
REGION = "us-east-1"


@dataclass(frozen=True)
class S3Access:
    endpoint: str
    key_id: str
    secret: str

    @cached_property
    def client(self) -> Any:
        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.key_id,
            aws_secret_access_key=self.secret,
            region_name=REGION,
            config=Config(retries={"total_max_attempts": 1}),
        )

    def frazil_settings(self) -> dict[str, str]:
        """One value of the `storage` argument of `frazil.connect`."""
        return {
            "endpoint": self.endpoint,
            "access_key_id": self.key_id,
            "secret_access_key": self.secret,
            "region": REGION,
        }

    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": REGION,
        }

    def pyiceberg_properties(self) -> dict[str, str]:
        return {
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": self.key_id,
            "s3.secret-access-key": self.secret,
            "s3.region": REGION,
        }

    def create_bucket(self, name: str) -> str:
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def accepts_writes(self) -> bool:
        """Stores an object, because a server can answer before it is able to."""
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.create_bucket("ready")
            self.client.put_object(Bucket="ready", Key="ready", Body=b"ready" * 1000)
        except (BotoCoreError, ClientError):
            return False
        return True


def object_at(location: str) -> dict[str, str]:
    """The arguments that name an `s3://` location to boto3."""
    bucket, _, key = location.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}
