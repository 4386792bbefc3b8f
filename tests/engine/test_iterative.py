"""The iterative solver, against the exact one."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh
from shrinkage.engine.inference.posterior import posterior
from shrinkage.engine.model.point import Point, entries_of
from shrinkage.engine.search.newton import minimise
from shrinkage.engine.search.quadratic import Quadratic
from shrinkage.tables.columns import Columns


@pytest.fixture(scope="module")
def ratings():
    rng = np.random.default_rng(0)
    user, item, x = rng.integers(900, size=15_000), rng.integers(300, size=15_000), rng.normal(size=15_000)
    genre = item % 8
    signal = (
        0.3 * x + rng.normal(0, 0.5, 900)[user] + rng.normal(0, 0.6, 300)[item] + rng.normal(0, 0.4, 8)[genre]
    )
    y = signal + rng.normal(0, 0.3, 300)[item] * x + rng.normal(size=len(x))
    liked = rng.random(len(x)) < 1 / (1 + np.exp(-signal))
    return pd.DataFrame({"y": y, "liked": liked, "x": x, "user": user, "item": item, "genre": genre})


@pytest.fixture(scope="module", params=["linear", "binomial"])
def fits(request, ratings):
    fit, formula = {
        "linear": (sh.lmer, "y ~ x + (1 | user) + (1 + x | item) + (1 | genre)"),
        "binomial": (sh.glmer, "liked ~ x + (1 | user) + (1 | item) + (1 | genre)"),
    }[request.param]
    return [fit(formula, ratings, solver=solver) for solver in ("auto", "iterative", "iterative")]


def test_estimates_agree(fits):
    exact, iterative, _ = fits
    assert (exact.approximate, exact.criterion_error) == (False, 0)
    assert iterative.approximate
    assert iterative.converged
    assert abs(iterative.criterion - exact.criterion) < 4 * iterative.criterion_error
    assert "Monte Carlo error" in repr(iterative)
    assert iterative.varcomp().variance.to_numpy() == pytest.approx(exact.varcomp().variance, rel=0.01)
    assert ((iterative.coefficients - exact.coefficients).abs() < 0.05 * exact.fixef().se).all()
    assert iterative.fixef().se.to_numpy() == pytest.approx(exact.fixef().se, rel=0.01)


def test_every_run_gives_the_same_answer(fits):
    assert fits[1].criterion == fits[2].criterion
    assert fits[1].varcomp().equals(fits[2].varcomp())


@pytest.mark.parametrize("group", ["user", "item", "genre"])
def test_effects_and_their_errors_agree(fits, group, two_threads):
    exact, iterative = (fit.ranef(group).table for fit in fits[:2])
    assert ((iterative.estimate - exact.estimate).abs() < 0.02 * exact.se).all()
    assert iterative.condsd.to_numpy() == pytest.approx(exact.condsd, rel=0.03)
    assert iterative.se.to_numpy() == pytest.approx(exact.se, rel=0.05)


def test_draws_have_the_covariance_that_the_solver_inverts(fits):
    factor = posterior(fits[1]._record.fit).at_estimate.solution.factor
    units = np.eye(len(factor.diagonal))[None]
    root, inverse = factor.colour(units)[0], factor.solve(units)[0]
    scale = np.sqrt(inverse.diagonal())
    assert np.abs((root.T @ root - inverse) / scale / scale[:, None]).max() < 0.03


def test_a_zero_variance_is_exactly_zero(ratings):
    noise = np.arange(len(ratings)) % 200
    data = ratings.assign(noise=noise, y=ratings.y - ratings.groupby(noise).y.transform("mean"))
    fit = sh.lmer("y ~ x + (1 | user) + (1 | item) + (1 | noise)", data, solver="iterative")
    assert fit.converged
    assert fit.covariance("noise").iat[0, 0] == 0


@pytest.fixture(scope="module")
def slopes():
    rng = np.random.default_rng(0)
    g, h, x = rng.integers(600, size=5000), rng.integers(400, size=5000), rng.normal(size=5000)
    effects = rng.normal(size=(2, 600))[:, g] + rng.normal(size=(2, 400))[:, h]
    data = {"y": 0.5 * effects[0] + 0.3 * effects[1] * x + rng.normal(size=5000), "x": x, "g": g, "h": h}
    return [sh.lmer("y ~ x + (x | g) + (x | h)", data, solver=solver) for solver in ("exact", "iterative")]


def test_crossed_slopes_settle_where_the_exact_solver_does(slopes):
    exact, iterative = slopes
    assert iterative.converged
    assert iterative._record.fitted.steps[0] < 8
    assert iterative.varcomp().variance.to_numpy() == pytest.approx(exact.varcomp().variance, rel=0.01)
    assert iterative.fixef().df.to_numpy() == pytest.approx(exact.fixef().df, rel=0.05)


def test_the_criterion_does_not_depend_on_the_signs_of_the_axes(slopes):
    objective, point, first = (
        slopes[1]._record.fit.problem.objective(),
        slopes[1]._record.fitted.point,
        np.arange(1),
    )
    flipped = Point(point.values, point.axes * [1, 1, 1, -1])
    assert objective(flipped, first).value == pytest.approx(objective(point, first).value, abs=1e-6)


class Rough:
    """(v - 1)^2, with an error in the gradient that sends each step past the optimum."""

    parameters = SimpleNamespace(
        nuggets=[], entries=entries_of((1,)), linear=True, frozen=np.zeros(1, bool), reach=np.ones(1)
    )
    cost, tolerance = 1e9, 1e-7

    def __call__(self, point, responses, curvature=True):
        gap = point.values - 1
        gradient = 2 * gap + np.where(gap > 0, 0.01, -0.01)
        return Quadratic(gap[:, 0] ** 2, gradient, np.full((len(gap), 1, 1), 2.0), np.full(len(gap), 0.1))


def test_a_search_stops_within_its_noise():
    found = minimise(Rough(), Point.diagonal(np.array([[3.0], [0.2]])), np.arange(2))
    assert found.converged.all()
    assert found.steps.max() < 10
    assert found.point.values == pytest.approx(1, abs=0.01)


@pytest.fixture(scope="module")
def islands():
    """Clusters of twenty items that hardly share a user, with effects ten times the noise."""
    rng = np.random.default_rng(0)
    user = np.arange(600).repeat(3)
    near = user // 60 * 20 + rng.integers(20, size=1800)
    item = np.where(rng.random(1800) < 0.002, rng.integers(200, size=1800), near)
    y = 10 * (rng.normal(size=600)[user] + rng.normal(size=200)[item]) + rng.normal(size=1800)
    data = pd.DataFrame({"y": y, "user": user, "item": item})
    return data, sh.lmer("y ~ (1 | user) + (1 | item)", data, solver="exact")


@pytest.mark.parametrize("group", ["user", "item"])
def test_errors_are_right_where_levels_barely_connect(islands, group):
    data, exact = islands
    found = sh.lmer(exact.formula, data, solver="iterative").ranef(group).table
    assert found.se.to_numpy() == pytest.approx(exact.ranef(group).table.se, rel=0.02)


def test_more_probes_stand_in_for_an_exact_factor_that_does_not_fit(islands, monkeypatch):
    data, exact = islands
    monkeypatch.setattr("shrinkage.engine.solve.remainder.iterative.IterativeSolver.exact", None)
    probed, structure = sh.lmer(exact.formula, data, solver="iterative"), exact._record.structure
    rows = data.assign(user=data.user.mask(data.index < 5, 9999))
    predictions = structure.combinations(structure.frame.coding.apply(Columns(rows), [0, 1], [])[0], [0, 1])
    # Predictions are from 192 draws, so each is about 5% off.
    for wanted, tolerance in ((structure.level_effects(0, 0), 0.1), (predictions, 0.2)):
        found, expected = (
            posterior(fit._record.fit).conditional_deviation(wanted) for fit in (probed, exact)
        )
        assert found == pytest.approx(expected, rel=tolerance)
