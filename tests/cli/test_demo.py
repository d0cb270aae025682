import re
from collections import Counter
from decimal import Decimal

from deltalake import DeltaTable


def test_the_demo_is_right_and_can_run_twice(frazil, tmp_path):
    runs = [frazil("demo"), frazil("demo")]
    riders = DeltaTable(tmp_path / "demo-lake" / "riders-delta").to_pyarrow_table().to_pylist()
    cities = {rider["rider_id"]: rider["city"] for rider in riders if rider["region"] == "europe"}
    trips, revenue = Counter(), Counter()
    for n in range(9 * 8640, 11 * 8640):
        if city := cities.get(n * n % 7919 % 1000):
            trips[city] += 1
            revenue[city] += 4 + n * 31 % 2700 * Decimal("0.01")
    assert len(trips) == 5
    for run in runs:
        assert (run.returncode, run.stderr) == (0, "")
        rows = [line.replace("|", " ").split() for line in run.stdout.splitlines()]
        assert all([city, str(trips[city]), str(revenue[city])] in rows for city in trips)
        skipped, total = map(float, re.search(r"Skipped 31 of 34 files and (\S+) MB of (\S+) MB", run.stdout).groups())
        assert 0.8 * total < skipped < total


def test_the_demo_leaves_other_folders_alone(frazil, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("keep")
    result = frazil("demo", "--lake", "mine")
    assert result.returncode == 1
    assert "--lake" in result.stderr
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["notes.txt"]
