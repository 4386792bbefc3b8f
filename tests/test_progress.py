"""Long work shows a bar at a terminal, and an interrupt takes it away."""

import sys

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh
from shrinkage.core import progress

GAMES = sh.example().query("season == 2016")
FIT = sh.lmer("home_goals ~ (1 | home)", GAMES)
WORK = {
    "Profiling": FIT.confint,
    "Refits": lambda: FIT.refit(np.random.default_rng(0).normal(size=(len(GAMES), 3))),
    "Backtest": lambda: sh.league.backtest(GAMES),
    "Fitting": lambda: sh.league.fit(GAMES),
    "Inbreeding": lambda: sh.Pedigree(pd.DataFrame({"animal": ["c"], "sire": ["a"], "dam": ["b"]})),
}


class InterruptedBar:
    def __init__(self):
        self.shown = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.shown.append("closed")

    def add_task(self, description, total):
        self.shown.append(description)
        raise KeyboardInterrupt


@pytest.mark.parametrize("description", WORK)
def test_long_work_shows_progress_and_can_be_interrupted(description, monkeypatch):
    bar = InterruptedBar()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "PATIENCE", -1)
    monkeypatch.setattr(progress, "_bar", lambda counted: bar)
    with pytest.raises(KeyboardInterrupt):
        WORK[description]()
    assert bar.shown == [description, "closed"]


def test_what_is_printed_under_a_bar_stays_on_standard_output(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "PATIENCE", -1)
    with progress.progress("Working"):
        progress.tick()
        print("a result")
    assert capsys.readouterr().out == "a result\n"
