"""Long fits show progress at a terminal."""

import io
import sys

import numpy as np

import shrinkage as sh
from shrinkage.core import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_each_stage_of_a_portfolio_shows(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", -1)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    tests = {"test": np.arange(6) // 2, "arm": list("ABABAB"), "k": [50, 70, 90, 88, 20, 25], "n": 999}
    assert len(sh.experiments(tests, control="A").rates.table) == 6
    for stage in ("Fitting", "Estimating", "Comparing arms", "Intervals"):
        assert stage in terminal.getvalue()
