"""The planning measurements as Markdown."""

from collections.abc import Iterator

from bench.report import markdown_table, verdict

MIN_SPEED = {"cold": 1, "warm": 50}
# The speed targets are set for a table of this size. Smaller ones are there to show growth.
TARGET_FILES = 100_000
_PLANNERS = ("PyIceberg", "Frazil")


def render(measured: dict) -> str:
    best = {
        name: {files: {planner: _best(rounds[planner]) for planner in _PLANNERS} for files, rounds in sizes.items()}
        for name, sizes in measured.items()
    }
    speed_header = ["Filter", "Files", "Start", "PyIceberg (ms)", "Frazil (ms)", "Frazil is", "Target", "Result"]
    sections = ["## Planning", markdown_table(speed_header, _speed_rows(best))]
    sections += [
        f"With the {name} filter, warm, the planner's own share (`plan_ms`) is {_plan_ms(sizes[max(sizes)]):.1f} ms."
        for name, sizes in measured.items()
    ]
    if growth := list(_growth_rows(best)):
        growth_header = ["Filter", "Files", "Measure", "PyIceberg", "Frazil", "Target", "Result"]
        sections += ["Growth with the number of files:", markdown_table(growth_header, growth)]
    return "\n\n".join(sections)


def _best(rounds: list[list[dict]]) -> dict[str, float]:
    return {
        "cold": min(plans[0]["seconds"] for plans in rounds) * 1000,
        "warm": min(plan["seconds"] for plans in rounds for plan in plans[1:]) * 1000,
        "memory": min(plans[0]["memory"] for plans in rounds) / 1e6,
    }


def _plan_ms(rounds: dict) -> float:
    return min(plan["plan_ms"] for plans in rounds["Frazil"] for plan in plans[1:])


def _speed_rows(best: dict) -> Iterator[list[str]]:
    for name, sizes in best.items():
        for files, figures in sizes.items():
            for start, target in MIN_SPEED.items():
                peer, frazil = (figures[planner][start] for planner in _PLANNERS)
                speed = peer / frazil
                judged = [f"at least {target}x", verdict(speed >= target)] if files >= TARGET_FILES else ["", ""]
                yield [name, f"{files:,}", start, f"{peer:,.1f}", f"{frazil:,.1f}", f"{speed:,.2f}x as fast", *judged]


def _growth_rows(best: dict) -> Iterator[list[str]]:
    for name, sizes in best.items():
        few, many = min(sizes), max(sizes)
        if few == many:
            return
        linear = many / few
        for measure, label in {"cold": "cold (ms)", "warm": "warm (ms)", "memory": "peak memory (MB)"}.items():
            peer, frazil = ([sizes[files][planner][measure] for files in (few, many)] for planner in _PLANNERS)
            judged = [f"at most {linear:g}x", verdict(frazil[1] <= frazil[0] * linear)]
            yield [name, f"{few:,} to {many:,}", label, _growth(*peer), _growth(*frazil), *judged]


def _growth(before: float, after: float) -> str:
    return f"{before:,.1f} to {after:,.1f}" + (f" ({after / before:.1f}x)" if before else "")
