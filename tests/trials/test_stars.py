"""Entries that are far from normal, against known truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from field_trials import stars
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage.engine.inference.information import level_information


def test_the_intervals_of_stars_hold():
    """A normal population would cover about half of them."""
    covered = []
    for seed in range(8):
        data, true = stars(np.random.default_rng(seed))
        table = sh.trial(data, as_given=True).table
        covered.append((table["lower"] < true) & (true < table["upper"]))
    assert np.mean(covered) > 0.92
    assert np.mean(np.array(covered)[:, :3]) > 0.85


def test_stars_beside_checks_at_unequal_sites(tmp_path):
    rng = np.random.default_rng(0)
    data, true = stars(rng)
    data = pd.concat(
        data.assign(site=k, **{"yield": true[data["gen"]] + rng.normal(0, sd, len(data))})
        for k, sd in enumerate([1, 1, 3])
    )
    result = sh.trial(data, environment="site", checks=[58, 59], as_given=True)
    assert "which intervals and chances allow for" in " ".join(result.summary().facts)
    assert_allclose(result.estimate[:58], result.prior.mean + result.fit.ranef("gen").estimate[:58])
    chances = result.selection(3)["p_top"]
    assert chances[[0, 1, 2]].min() > 0.99
    against, drawn = result.versus(58).loc[5], result.compare(5, 58)
    assert against["p_better"] == pytest.approx(drawn["probability"], abs=0.05)
    assert against["se"] == pytest.approx(drawn["se"], rel=0.1)
    assert result.compare(58, 59)["se"] == pytest.approx(result.sed().loc[58, 59], rel=0.2)
    assert_allclose(pickle.loads(pickle.dumps(result)).table, result.table)
    sh.save(result, tmp_path / "trial")
    assert_allclose(sh.load(tmp_path / "trial").table["upper"], result.table["upper"])


def test_a_levels_own_information_counts_its_interactions_beside_a_residual_structure():
    rng, (gen, site, _) = np.random.default_rng(1), np.indices((12, 3, 2)).reshape(3, -1)
    y = rng.normal(size=12)[gen] + 2 * rng.normal(size=(12, 3))[gen, site] + rng.normal(0, 1 + site / 4)
    data = pd.DataFrame({"y": y, "gen": gen, "site": site})
    record = sh.lmer("y ~ (1 | gen) + (1 | gen:site)", data, residual="diag(site)")._record
    point, places = record.parameters.relative(record.fitted.point), record.design.place
    found = level_information(record.structure.plan, point, places[record.structure.find_group("gen")])
    ratio = point.values[0, places[record.structure.find_group("gen:site")]]
    assert ratio > 1
    assert_allclose(found, 3 / (ratio + 1 / 2))  # three means of two plots, at the reference variance
