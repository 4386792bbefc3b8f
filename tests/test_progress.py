"""Long work shows a bar at a terminal, and an interrupt takes it away."""

import io
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh
from shrinkage.core import progress

GAMES = sh.example().query("season == 2016")
FIT = sh.lmer("home_goals ~ (1 | home)", GAMES)
TESTS = {"test": np.arange(6) // 2, "arm": list("ABABAB"), "k": [50, 70, 90, 88, 20, 25], "n": 999}
WORK = {
    "confint": FIT.confint,
    "predict": FIT.predict,
    "update": partial(sh.means(GAMES, "home_goals", "home").update, GAMES),
    "simulate": FIT.simulate,
    "prob_above": partial(FIT.ranef("home").prob_above, 0),
    "refit": lambda: FIT.refit(np.random.default_rng(0).normal(size=(len(GAMES), 3))),
    "backtest": lambda: sh.league.backtest(GAMES),
    "league": lambda: sh.league.fit(GAMES),
    "pedigree": lambda: sh.Pedigree(pd.DataFrame({"animal": ["c"], "sire": ["a"], "dam": ["b"]})),
    "means": lambda: sh.means(GAMES, "home_goals", "home"),
    "rates": lambda: sh.rates(TESTS, "k", "n"),
    "experiments": lambda: sh.experiments(TESTS, control="A"),
    "trial": lambda: sh.trial(GAMES, "home_goals", "home", block="away"),
    "alpha": lambda: sh.designs.alpha(24, 4, 3),
    "encoder": lambda: sh.Encoder().fit_transform(GAMES[["home"]], GAMES["home_goals"]),
}


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + 30
        while text not in self.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.005)


@pytest.fixture
def attach(monkeypatch):
    """Called within the test, since pytest puts its own standard error back after the fixtures."""

    def attached(patience=0.0):
        monkeypatch.setattr(progress, "PATIENCE", patience)
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        monkeypatch.setenv("TERM", "xterm")
        return terminal

    return attached


@pytest.mark.parametrize("name", WORK)
def test_long_work_opens_a_bar_and_can_be_interrupted(name, attach, monkeypatch):
    def interrupt(work):
        raise KeyboardInterrupt

    attach()
    monkeypatch.setattr(progress, "_bar_after_a_while", interrupt)
    with pytest.raises(KeyboardInterrupt):
        WORK[name]()
    assert progress._open == []


def test_an_interrupt_gives_the_cursor_back(attach):
    terminal = attach()

    @progress.progress("Working")
    def work():
        terminal.wait_for("Working")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work()
    assert sys.stderr is terminal
    assert "\x1b[?25h" in terminal.getvalue().rpartition("\x1b[?25l")[2]


def test_steps_that_can_be_counted_take_over_the_bar(attach):
    terminal = attach()
    with progress.progress("Fitting"):
        terminal.wait_for("Fitting")
        with progress.progress("Reading rows", 5000) as advance, progress.progress("Ordering", 7):
            advance(2000)
            terminal.wait_for("2,000/5,000")
    assert "Ordering" not in terminal.getvalue()


def test_quick_work_shows_nothing(attach):
    terminal = attach(patience=60)
    sh.lmer("home_goals ~ (1 | home)", GAMES)
    assert terminal.getvalue() == ""


def test_what_is_printed_under_a_bar_stays_on_standard_output(attach, capsys):
    terminal = attach()
    with progress.progress("Working"):
        terminal.wait_for("Working")
        print("a result")
    assert capsys.readouterr().out == "a result\n"
