import io

import pandas as pd
import pytest
import typer

import shrinkage as sh
from shrinkage.cli import application


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


COMMANDS = dict(commands(typer.main.get_command(application())))


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_single_valued_option_is_refused_twice(run, path):
    options = [param for param in COMMANDS[path].params if param.param_type_name == "option"]
    first, *_, last = (option for option in options if not (option.multiple or option.is_flag))
    for option in (first, last):
        done = run(*path, option.opts[0], *["1"] * option.nargs, option.opts[-1], *["2"] * option.nargs)
        assert (done.status, done.out) == (2, "")
        assert option.opts[0] in done.err
        assert "is given 2 times" in done.err


def test_a_second_block_does_not_replace_the_first(run):
    done = run("trial", "example", "--response", "home_goals", "--block", "home", "--block=away")
    assert "--block is given 2 times, but takes one value. Keep one." in done.err


def test_a_switch_cannot_be_set_both_ways(run):
    assert "--day-first/--month-first is given 2" in run("league", "--day-first", "--month-first").err


def test_a_repeatable_option_is_not_refused(run):
    assert run("means", "example", "--value", "home_goals", "--unit", "home", "--unit", "season").status == 0


def test_top_and_rank_within_imply_ranks(run):
    expected = sh.means(sh.example(), "home_goals", ["season", "home"]).ranks(top=3, within="season")
    command = ["means", "example", "--value", "home_goals", "--unit", "season", "--unit", "home"]
    written = run(*command, "--top", "3", "--rank-within", "season", "--format", "csv").out
    found = pd.read_csv(io.StringIO(written))
    assert found["home"].tolist() == expected.index.get_level_values("home").tolist()
    assert found["p_top"].tolist() == pytest.approx(expected["p_top"].tolist())
    assert "no part of the units' labels" in run(*command, "--rank-within", "away").err
    assert "p_top" in run("fit", "example", "home_goals ~ (1 | home)", "--top", "4").out
