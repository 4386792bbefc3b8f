"""The theorem and Figure 1 of Bao and Booth, by simulation."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage.trials.estimators import Estimators
from shrinkage.trials.plots import Plots, read_plots

BOOKS = {"RCBD": lambda: sh.designs.rcbd(10, 6, rng=0), "BIBD": lambda: sh.designs.bibd(10, 4, rng=0)}


@pytest.mark.parametrize(("kind", "concurrence"), [("RCBD", 6), ("BIBD", 2)])
@pytest.mark.parametrize("delta", [0, 3, 10])
def test_the_theorem(kind, concurrence, delta):
    """With a known, equation 10 gains a^2 (t - 3)^2 E(1/S) over the raw means: a (t - 3) at equal means."""
    book, rng, count = BOOKS[kind](), np.random.default_rng(1), 20_000
    treatment, block = (pd.factorize(book[name])[0] for name in ("treatment", "block"))
    truth, a = delta * np.linspace(0, 1, 10), (1 + (1 - concurrence / 6) * 4) / 6
    y = truth[treatment] + rng.normal(0, 2, (count, 15))[:, block] + rng.normal(size=(count, 60))
    raw = y @ np.eye(10)[treatment] / 6
    squares = 10 * raw.var(1, keepdims=True)
    stein = raw - a * 7 / squares * (raw - raw.mean(1, keepdims=True))
    assert_allclose(sh.james_stein(raw[0], np.sqrt(a), positive_part=False).estimate, stein[0])
    gain = ((raw - truth) ** 2 - (stein - truth) ** 2).sum(1)
    error = 4 * gain.std() / np.sqrt(count)
    assert gain.mean() > error
    assert gain.mean() == pytest.approx(np.mean((7 * a) ** 2 / squares) if delta else 7 * a, abs=error)


@pytest.mark.parametrize("kind", BOOKS)
def test_trial_beats_the_raw_means_with_estimated_variances(kind):
    book, rng = BOOKS[kind](), np.random.default_rng(2)
    block, gains = pd.factorize(book["block"])[0], []
    for _ in range(12):
        data = book.assign(y=rng.normal(size=15)[block] + rng.normal(size=60))
        squares = (sh.trial(data, "y", "treatment").table[["raw", "estimate", "james_stein"]] ** 2).sum()
        gains.append(squares["raw"] - squares[["estimate", "james_stein"]])
    assert np.min(gains) > 0


@pytest.mark.parametrize("size", [3, 12])
def test_the_comparison_uses_trials_estimates(size):
    rng, plot = np.random.default_rng(3), np.arange(36)
    gen = np.concatenate([rng.permutation(12) for _ in range(3)])
    book = pd.DataFrame({"gen": gen, "rep": plot // 12, "block": plot // size})[1:]
    ys = rng.normal(size=(35, 3)) + book.to_numpy()
    estimators = Estimators(
        Plots.read(read_plots(book, "gen", "block", "rep"), "gen", "block", "rep"), ys[:, 0]
    )
    tables = [sh.trial(book.assign(y=y), "y", replicate="rep").table for y in ys.T]
    assert_allclose(estimators.eblup(ys), [table["estimate"] for table in tables], atol=1e-4)
    assert_allclose(estimators.gls(ys), [table["gls"] for table in tables], atol=1e-4)


def test_the_raw_means_error_is_the_textbooks():
    found = sh.designs.compare_estimators(BOOKS["RCBD"](), 2, 5, residual_variance=3, data_sets=4000, rng=0)
    assert found.loc[0, "msep_gls"] == pytest.approx(10 * (3 + 6) / 6, rel=0.06)


def test_figure_1_agrees_with_lme4(shared):
    expected = pd.DataFrame(json.loads((shared / "reference/figure-1.json").read_text())["results"])
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/figure_1.py"))
    found = example["simulate"](2021, [1, 5, 20])
    both = expected.merge(found.astype({"rho": int, "delta": int}), on=["design", "rho", "delta"])
    z = (both["ratio_x"] - both["ratio_y"]) / np.hypot(both["ratio_mcse"], both["ratio_se"])
    assert len(z) == 30
    assert z.abs().max() < 3.5
    assert (z**2).mean() < 2


@pytest.mark.parametrize(
    "options", [{"rho": -1}, {"delta": []}, {"rho": "high"}, {"data_sets": 1}, {"residual_variance": 0}]
)
def test_refusals(options):
    with pytest.raises(sh.ShrinkageError, match=next(iter(options))):
        sh.designs.compare_estimators(BOOKS["RCBD"](), **options)
