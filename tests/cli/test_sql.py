import csv
import io
import json
import signal
from decimal import Decimal

import pytest

from tests.server.harness import ENDLESS, FAILS_MIDWAY


def test_version_and_help(frazil):
    assert frazil("--version").stdout.startswith("frazil 0.")
    assert all(command in frazil("--help").stdout for command in ("sql", "serve", "demo"))


def test_a_table_shows_data_as_text(frazil):
    sql = "(1, '[bold]x[/bold]', true), (200, chr(27) || '[2J' || chr(10), NULL), (3, '日本', false)"
    assert frazil("sql", "-c", f"SELECT * FROM (VALUES {sql}) AS v(n, s, b)").stdout.splitlines() == [
        "   n | s              | b",
        "-----+----------------+-------",
        "   1 | [bold]x[/bold] | true",
        r" 200 | \u001b[2J\n    | NULL",
        "   3 | 日本           | false",
        "(3 rows)",
    ]


def test_csv_tells_null_from_empty_and_prints_only_rows(frazil):
    sql = """CREATE TABLE t (x int); SELECT NULL AS a, '' AS a, 'x,"y"' || chr(10) AS "b,c"; SELECT * FROM t"""
    assert frazil("sql", "--format", "csv", "-c", sql).stdout == 'a,a,"b,c"\n,"","x,""y""\n"\nx\n'


def test_json_loses_nothing(frazil):
    sql = """SELECT 9007199254740993 AS a, 12345678901234567890.123456789 AS a, 'NaN'::float8 AS a_2, NULL AS n,
             ARRAY['-Infinity'::float8, 0.5] AS list, '"' || chr(1) AS s, TIMESTAMP '2024-01-02 03:04:05' AS at"""
    assert json.loads(frazil("sql", "--format", "json", "-c", sql).stdout, parse_float=Decimal) == [
        {
            "a": 9007199254740993,
            "a_3": Decimal("12345678901234567890.123456789"),
            "a_2": "NaN",
            "n": None,
            "list": ["-Infinity", Decimal("0.5")],
            "s": '"\x01',
            "at": "2024-01-02T03:04:05",
        }
    ]


@pytest.mark.parametrize("rows", [0, 20_000])
def test_json_is_one_array(frazil, rows):
    output = frazil("sql", "--format", "json", "-c", f"SELECT n FROM generate_series(1, {rows}) AS g(n) ORDER BY n")
    assert json.loads(output.stdout) == [{"n": n} for n in range(1, rows + 1)]


def test_files_with_a_bom_and_crlf_and_pipes_are_scripts(frazil, tmp_path):
    (tmp_path / "load.sql").write_bytes(
        "\ufeff-- é\r\nCREATE TABLE t (s text);\r\nINSERT INTO t\r\nVALUES ('é')".encode()
    )
    assert frazil("sql", "-f", "load.sql").stdout == "CREATE TABLE\nINSERT 0 1\n"
    assert frazil("sql", "--format", "csv", stdin="\ufeffSELECT s FROM t;").stdout == "s\né\n"


def test_pasted_spaces_and_an_ascii_locale_change_nothing(frazil):
    frazil.options["env"] |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert frazil("sql", "--format", "csv", stdin="SELECT\xa0'é'\xa0AS\xa0s").stdout == "s\né\n"


def test_the_flag_beats_the_environment(frazil, tmp_path):
    frazil.options["env"]["FRAZIL_LAKE"] = "from-env"
    frazil("sql", "--lake", "from-flag", "--memory-limit", "500MB", "--threads", "1", "-c", "CREATE TABLE t (x int)")
    assert [path.name for path in tmp_path.glob("from-*")] == ["from-flag"]
    assert frazil("sql", "-c", "CREATE TABLE t (x int)").returncode == 0
    assert (tmp_path / "from-env").is_dir()


def test_a_script_stops_at_the_first_error_and_points_at_it(frazil):
    result = frazil("sql", "--format", "csv", stdin="SELECT 1 AS a;\nSELECT '日'\tFROM missing;\nSELECT 3;")
    assert (result.returncode, result.stdout) == (1, "a\n1\n")
    assert result.stderr.startswith("ERROR 42P01: ")
    assert result.stderr.splitlines()[1:3] == ["LINE 2: SELECT '日' FROM missing;", " " * 25 + "^"]


def test_an_error_without_a_position_names_the_statement(frazil):
    result = frazil("sql", "--format", "csv", stdin="SELECT 1 AS a;\n\nSELECT\n1 / 0;")
    assert result.stdout == "a\n1\n"
    assert "22012" in result.stderr
    assert "line 3" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["-f", "missing.sql"], 1, "58P01"),
        (["-f", "latin.sql"], 1, "22021"),
        (["--lake", "latin.sql", "-c", "SELECT 1"], 1, "latin.sql"),
        (["--memory-limit", "lots", "-c", "SELECT 1"], 1, "lots"),
        (["-c", "SELECT 1", "-f", "latin.sql"], 2, "one -c or one -f"),
        (["-c", "SELECT 1", "-c", "SELECT 2"], 2, "one -c or one -f"),
    ],
)
def test_bad_arguments_get_a_message(frazil, tmp_path, arguments, status, complaint):
    (tmp_path / "latin.sql").write_bytes(b"SELECT '\xe9'")
    result = frazil("sql", *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert complaint in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("format_", "read"), [("json", json.loads), ("csv", lambda text: list(csv.reader(io.StringIO(text), strict=True)))]
)
def test_output_cut_short_does_not_parse(frazil, format_, read):
    result = frazil("sql", "--format", format_, "-c", FAILS_MIDWAY)
    assert result.returncode == 1
    assert result.stdout.count("\n") > 1000
    with pytest.raises((ValueError, csv.Error)):
        read(result.stdout[:2] + "".join(result.stdout.splitlines(keepends=True)[-10:]))


def test_an_unfinished_transaction_is_reported(frazil):
    assert "rolled back" in frazil("sql", "-c", "CREATE TABLE t (x int); BEGIN; INSERT INTO t VALUES (1)").stderr


def test_a_closed_pipe_is_quiet(frazil):
    process = frazil.start("sql", "--format", "csv", "-c", "SELECT n FROM generate_series(1, 10000000000) AS g(n)")
    assert process.stdout.readline() == "n\n"
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 1)


def test_ctrl_c_stops_a_script(frazil):
    process = frazil.start("sql", "--format", "csv", "-c", f"SELECT 1 AS a; {ENDLESS}; SELECT 2 AS b")
    assert process.stdout.readline() == "a\n"
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert "57014" in process.stderr.read()
    assert "b" not in process.stdout.read()
