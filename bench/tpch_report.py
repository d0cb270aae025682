"""The TPC-H measurements as Markdown."""

from bench.report import markdown_table, verdict

MAX_TIME_WITHOUT_TIER = 1.15
MIN_SPEED_WITH_TIER = 1.8

_LABELS = {
    "peer": "DuckDB 1.5.5",
    "first": "Frazil, defaults, empty caches",
    "off": "Frazil, hot tier off",
    "hot": "Frazil, hot",
    "peer_append": "DuckDB 1.5.5, after a 1% append",
    "append": "Frazil, hot, after a 1% append",
}
_PEERS = {"off": "peer", "hot": "peer", "append": "peer_append"}


def render(measured: dict) -> str:
    seconds = {name: measured["seconds"][name] for name in _LABELS if name in measured["seconds"]}
    first = {name: sum(times[0] for times in queries.values()) for name, queries in seconds.items()}
    best = {
        name: {number: min(times[1:]) for number, times in queries.items()}
        for name, queries in seconds.items()
        if name != "first"
    }
    totals = {name: sum(times.values()) for name, times in best.items()}

    summary = [
        [_LABELS[name], f"{first[name]:.2f}", f"{totals[name]:.2f}" if name in totals else "", *_judge(name, totals)]
        for name in seconds
    ]
    per_query = [[f"Q{number}", *(_cell(best, name, number) for name in best)] for number in seconds["peer"]]
    sections = [
        f"## TPC-H, scale {measured['scale']:g}, {len(per_query)} queries",
        markdown_table(["Engine", "First run (s)", "Best (s)", "Against the peer", "Target", "Result"], summary),
        *([_build_cost(measured)] if "build_seconds" in measured else []),
        "Best time of each query in ms, and in brackets its share of the peer's:",
        markdown_table(["Query", *(_LABELS[name] for name in best)], per_query),
    ]
    return "\n\n".join(sections)


def _judge(name: str, totals: dict[str, float]) -> list[str]:
    if name not in _PEERS:
        return ["", "", ""]
    time = totals[name] / totals[_PEERS[name]]
    if name == "off":
        return [f"{time:.2f}x the time", f"at most {MAX_TIME_WITHOUT_TIER}x", verdict(time <= MAX_TIME_WITHOUT_TIER)]
    return [f"{1 / time:.2f}x as fast", f"at least {MIN_SPEED_WITH_TIER}x", verdict(1 / time >= MIN_SPEED_WITH_TIER)]


def _cell(best: dict[str, dict[int, float]], name: str, number: int) -> str:
    share = f" ({best[name][number] / best[_PEERS[name]][number]:.2f})" if name in _PEERS else ""
    return f"{best[name][number] * 1000:.0f}{share}"


def _build_cost(measured: dict) -> str:
    return (
        f"Building the hot tier took {measured['build_seconds']:.1f} s and {measured['build_bytes'] / 1e6:,.0f} MB "
        f"of disk, for {measured['parquet_bytes'] / 1e6:,.0f} MB of Parquet."
    )
