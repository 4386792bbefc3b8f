import shlex
from pathlib import Path

import pytest

MEANS = "means example --value home_goals --unit home"
COMMANDS = {
    "rates example --successes home_goals --exposure season --unit home --above 0.001": "Chance above 0.001",
    f"{MEANS} --compare chelsea Arsenal": "Chelsea minus Arsenal",
    "consistency example --value home_goals --unit home --show ranks": "has the lowest estimate",
    "splits example --unit home --split 'season == 2016' --value home_goals": "Differences in home_goals",
    "trial example --response home_goals --treatment home --block away --no-replicate": "Heritability",
    "fit example 'home_goals ~ (1 | home)' --level 0.9": "90% interval",
    "league --as-of 2016-09-01 --top 6 --show ratings": "Top 6",
    "backtest example --seasons 2016 --protocol first-7 --show scores": "Calibration",
}


@pytest.mark.parametrize(("command", "expected"), COMMANDS.items(), ids=[c.split()[0] for c in COMMANDS])
def test_a_report_is_written_beside_the_usual_output(run, command, expected):
    plain, reported = run(*shlex.split(command)), run(*shlex.split(command), "--report", "r.html")
    assert (reported.status, reported.out) == (0, plain.out)
    assert "r.html" in reported.err
    assert expected in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("means in.html --value y --unit g --report in.html", "is an input"),
        ("means in.html --value y --unit g --report link.html", "is an input"),
        (f"{MEANS} --format csv --output r.html --report ./R.html", "both name"),
        (f"{MEANS} --report r.csv", "end its name in .html"),
        ("backtest example --show goals --report r.html", "no report"),
    ],
)
def test_a_report_overwrites_neither_input_nor_output(run, command, message):
    data = "g,y\na,1\na,2\nb,4\nb,6\n"
    Path("in.html").write_text(data)
    Path("link.html").symlink_to("in.html")
    result = run(*command.split())
    assert (result.status, result.out) == (1, "")
    assert message in result.err
    assert [path.read_text() for path in Path().iterdir()] == [data, data]
