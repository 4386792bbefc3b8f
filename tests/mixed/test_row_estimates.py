import numpy as np
import pytest
from dense import Dense, indicators, simulate
from numpy.testing import assert_allclose

import shrinkage as sh

DATA = simulate(13, rows=90).assign(
    won=lambda d: d.y > 2,
    k=lambda d: np.random.default_rng(0).poisson(np.exp(1 + d.g / 5)) * (d.index % 4 > 0),
    grade=lambda d: np.digitize(d.y, [1, 3]),
)


def test_ranks_of_predictions_match_the_dense_posterior():
    priors = {"g": sh.Fixed(1.0), "h": sh.Fixed(2.0), "residual": sh.Fixed(1.5)}
    found = sh.lmer("y ~ (1 | g) + (1 | h)", DATA, priors=priors).estimates(DATA, ["g", "h"])
    g, h, ones = indicators(DATA.g), indicators(DATA.h), np.ones((90, 1))
    dense = Dense(DATA.y, ones, [(g, 1.0), (h, 2.0)], 1.5)
    rows = np.hstack([ones, g, h])[DATA.drop_duplicates(["g", "h"]).sort_values(["g", "h"]).index]
    draws = (
        np.random.default_rng(0).multivariate_normal(np.zeros(rows.shape[1]), dense.errors, 20_000) @ rows.T
    )
    assert_allclose(found.table.se, draws.std(0), rtol=0.02)
    places = (-found.estimate.to_numpy() - draws).argsort(1).argsort(1)
    ranks = found.ranks(top=5).sort_index()
    assert_allclose(ranks[["p_best", "p_top"]].T, [(places < top).mean(0) for top in (1, 5)], atol=0.025)


@pytest.mark.parametrize(
    ("response", "options"),
    [("won", {}), ("k", {"family": "poisson", "zero": "1"}), ("grade", {"family": "ordinal"})],
)
def test_the_table_is_that_of_predict(response, options):
    fit = sh.glmer(f"{response} ~ x + (1 | g)", DATA, quadrature=1, **options)
    rows = DATA[:6].assign(x=[np.nan, 0, 1, 2, 0, 1], g=[0, 0, 1, 2, 3, 99])
    found = fit.estimates(rows)
    assert found.notes == ["Left out 1 row with a missing value."]
    assert_allclose(found.table, fit.predict(rows, interval="confidence")[1:])
    assert found.prob_above(found.table.lower[2])[2] == pytest.approx(0.975)
    assert (found.prob_above(-1) == 1).all()
    assert found.ranks().p_best.idxmax() == found.estimate.idxmax()


def test_a_unit_needs_one_prediction():
    with pytest.raises(sh.ShrinkageError, match="different predictions"):
        sh.lmer("y ~ x + (1 | g)", DATA).estimates(DATA, "g")
