"""Every family's derivatives, with every link that suits it, against differences of its likelihood."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from shrinkage.core import log_gamma
from shrinkage.engine.families.beta import BetaFamily
from shrinkage.engine.families.beta_binomial import BetaBinomial
from shrinkage.engine.families.binomial import Binomial
from shrinkage.engine.families.gamma import GammaFamily
from shrinkage.engine.families.link import ProbabilityLink, known_links
from shrinkage.engine.families.negative_binomial import NegativeBinomial
from shrinkage.engine.families.ordinal import Ordinal
from shrinkage.engine.families.poisson import Poisson
from shrinkage.engine.families.submodel import Submodel
from shrinkage.engine.families.zero_inflated import ZeroInflated

PREDICTOR, STEP = np.array([-3.1, -0.7, 0.0, 0.4, 1.3, 2.0]), 1e-5
COUNTS, WEIGHTS = np.array([0.0, 3, 1, 5, 0, 2]), np.array([1, 2, 0.5, 1, 3, 1])
PROBABILITY_LINKS = [link for link in known_links().values() if isinstance(link, ProbabilityLink)]
LOG, LOGIT, TRIALS, ONES = known_links()["log"], known_links()["logit"], np.full(6, 5.0), np.ones(6)
SHARES = np.array([0.02, 0.5, 0.31, 0.9, 0.6, 0.97])
COLUMNS = np.linalg.qr(np.vander(np.arange(6.0), 2))[0].T


def constant(value):
    return Submodel("constant", np.array([value], float))


def dispersed(dispersion, weights=WEIGHTS):
    own = {"submodels": (dispersion,)}
    return [
        NegativeBinomial(LOG, COUNTS, weights, **own),
        GammaFamily(LOG, COUNTS + 0.3, weights, **own),
        *(BetaFamily(link, SHARES, weights, **own) for link in PROBABILITY_LINKS),
        *(BetaBinomial(link, COUNTS, weights, TRIALS, **own) for link in PROBABILITY_LINKS),
    ]


VARYING = Submodel("formula", np.array([2.0, -1.5]), COLUMNS)
PLAIN = [
    Poisson(LOG, COUNTS, WEIGHTS),
    *(Binomial(link, COUNTS, WEIGHTS, TRIALS) for link in PROBABILITY_LINKS),
]
DISPERSED = [*dispersed(constant(0.03)), *dispersed(constant(1.7)), *dispersed(VARYING)]
INFLATED = [
    ZeroInflated.of(PLAIN[0], constant(0.4)),
    ZeroInflated.of(PLAIN[1], VARYING),
    ZeroInflated.of(dispersed(VARYING)[0], constant(0.2)),
    ZeroInflated.of(dispersed(constant(0.5))[-1], VARYING),
]
FAMILIES = [*PLAIN, *DISPERSED, *INFLATED]
GRADES = Ordinal.of(known_links()["logit"], np.arange(len(WEIGHTS)) % 3.0, WEIGHTS, np.arange(3.0))


def each_of(families):
    return pytest.mark.parametrize("family", families, ids=lambda f: f"{type(f).__name__}-{f.link.name}")


every_family = each_of(FAMILIES)


def slope(function):
    return (function(PREDICTOR + STEP) - function(PREDICTOR - STEP)) / (2 * STEP)


@pytest.mark.parametrize("name", known_links())
def test_a_link_inverts_and_has_its_slope(name):
    link = known_links()[name]
    assert link.name == name
    assert link.predictor(link.mean(PREDICTOR)) == pytest.approx(PREDICTOR, abs=1e-9)
    assert link.slope(PREDICTOR) == pytest.approx(slope(link.mean), rel=1e-6)


@pytest.mark.parametrize("link", PROBABILITY_LINKS, ids=lambda link: link.name)
def test_a_latent_distribution_has_its_derivatives_and_variance(link):
    _, first, second = link.log_density(PREDICTOR)
    assert first == pytest.approx(slope(lambda at: link.log_density(at)[0]), abs=1e-6)
    assert second == pytest.approx(slope(lambda at: link.log_density(at)[1]), abs=1e-6)
    assert link.predictor((np.arange(200_000) + 0.5) / 200_000).var() == pytest.approx(
        link.latent_variance, 1e-3
    )


@every_family
def test_derivatives_in_the_predictor(family):
    found = family.expand(PREDICTOR)
    alone = [replace(family, weights=WEIGHTS * row) for row in np.eye(len(WEIGHTS))]
    assert -2 * found.score == pytest.approx(
        [slope(lambda at, f=f: f.expand(at).deviance) for f in alone], abs=1e-6
    )
    assert -found.weight == pytest.approx(slope(lambda at: family.expand(at).score), abs=1e-6)
    assert found.weight_slope == pytest.approx(slope(lambda at: family.expand(at).weight), abs=1e-6)


@each_of([*DISPERSED, *INFLATED])
def test_derivatives_in_a_familys_own_parameters(family):
    rows, jacobian = family.row_derivatives(PREDICTOR), family.jacobian()

    def parts(values):
        moved = family.at(values)
        found = moved.expand(PREDICTOR)
        return np.array([(found.deviance + moved.constant) * ONES / -2, found.score, found.weight])

    for j, step in enumerate(np.eye(len(family.values)) * 1e-6):
        total, score, weight = (parts(family.values + step) - parts(family.values - step)) / 2e-6
        assert (jacobian[:, j] * rows.score).sum() == pytest.approx(total[0], rel=1e-6, abs=1e-6)
        assert (jacobian[:, j] * rows.cross).sum(0) == pytest.approx(score, rel=1e-5, abs=1e-6)
        assert (jacobian[:, j] * rows.weight_slope).sum(0) == pytest.approx(weight, rel=1e-5, abs=1e-6)


@each_of([*DISPERSED, *INFLATED, GRADES])
def test_the_quick_scores_are_those_of_the_full_derivatives(family):
    nodes = np.array([PREDICTOR, PREDICTOR / 2])
    expected = *family.expand(nodes)[:2], family.row_derivatives(nodes).score
    for found, own in zip(
        [*family.all_scores(nodes), *family.scores(nodes)], [*expected, *expected[:2]], strict=True
    ):
        assert found == pytest.approx(own, rel=1e-10)


@pytest.mark.parametrize(("name", "exact"), [("logit", special.log_expit), ("probit", special.log_ndtr)])
def test_both_tails_keep_their_digits(name, exact):
    at = np.array([-np.inf, -800, -30, -5, -1e-9, 0, 0.3, 5, 30, 800, np.inf])
    below, above = known_links()[name].log_tails(at)
    assert below == pytest.approx(exact(at), rel=1e-12, abs=0)
    assert above == pytest.approx(exact(-at), rel=1e-12, abs=0)


@each_of([*DISPERSED[:8], *INFLATED])
def test_nodes_are_a_leading_axis(family):
    nodes = np.array([PREDICTOR, PREDICTOR / 2])
    for method in (family.expand, family.row_derivatives):
        for together, alone in zip(method(nodes), method(nodes[1]), strict=True):
            assert together[..., 1, :] == pytest.approx(alone)


@each_of([*dispersed(constant(0.4), ONES), INFLATED[0], INFLATED[2]])
def test_draws_have_the_cumulants_and_their_scores_the_information(family):
    rows, at = 100_000, 0.4
    counts = family.counts if isinstance(family, ZeroInflated) else family
    extra = {"trials": np.full(rows, 5.0)} if hasattr(counts, "trials") else {}
    own = tuple(constant(0.4) for _ in counts.submodels)
    many = replace(counts, response=np.full(rows, 0.5), weights=np.ones(rows), submodels=own, **extra)
    many = many if counts is family else ZeroInflated.of(many, constant(0.3))
    predictor, rng = np.full(rows, at), np.random.default_rng(0)
    many = many.observing(many.draw(predictor, rng))
    cumulants = [each[0] for each in many.cumulants(predictor)]
    for order, cumulant in enumerate(cumulants, 1):
        scale = max(cumulants[1] ** (order / 2), abs(cumulant))
        assert stats.kstat(many.response, order) == pytest.approx(cumulant, abs=0.008 * order**2 * scale)
    assert many.variance(predictor)[0] == pytest.approx(many.observed.var(), rel=0.03)
    found = many.row_derivatives(predictor)
    assert found.information.mean(-1) == pytest.approx(found.score @ found.score.T / rows, rel=0.06, abs=0.01)
    assert many.working_weights(predictor).mean() == pytest.approx(
        many.expand(predictor).score.var(), rel=0.05
    )
    assert stats.kstest(many.normal_residuals(predictor, rng), "norm").statistic < 0.006


@each_of([family for family in FAMILIES if not isinstance(family, GammaFamily | BetaFamily)])
def test_the_likelihood_is_the_step_of_the_cdf(family):
    below, up_to = family.cdf(PREDICTOR / 2)
    total = family.expand(PREDICTOR / 2).deviance + family.constant
    assert total == pytest.approx(-2 * WEIGHTS @ np.log(up_to - below))


@pytest.mark.parametrize("dispersion", [1e-4, 0.06, 0.07, 1, 40])
def test_likelihoods_are_scipys(dispersion):
    counts, amounts, *_ = dispersed(constant(dispersion))
    own, size, mean, chance = counts.submodels, 1 / dispersion, np.exp(PREDICTOR), special.expit(PREDICTOR)
    shapes = chance * size, (1 - chance) * size
    for family, log_density in [
        (counts, stats.nbinom.logpmf(COUNTS, size, size / (size + mean))),
        (amounts, stats.gamma.logpdf(amounts.response, size, scale=mean / size)),
        (BetaFamily(LOGIT, SHARES, WEIGHTS, submodels=own), stats.beta.logpdf(SHARES, *shapes)),
        (
            BetaBinomial(LOGIT, COUNTS, WEIGHTS, TRIALS, submodels=own),
            stats.betabinom.logpmf(COUNTS, 5, *shapes),
        ),
    ]:
        total = family.expand(PREDICTOR).deviance + family.constant
        assert total == pytest.approx(-2 * WEIGHTS @ log_density, rel=1e-9)


def test_a_count_far_above_its_mean_keeps_its_digits():
    family, far = dispersed(constant(0.5))[0], PREDICTOR - 30
    expected = stats.nbinom.logpmf(COUNTS, 2, 0.5) + 2 * np.log(2) + COUNTS * far
    assert family.expand(far).deviance + family.constant == pytest.approx(-2 * WEIGHTS @ expected, rel=1e-10)


@pytest.mark.parametrize("dispersion", [0, 1e-13])
def test_no_dispersion_is_the_plain_family(dispersion):
    families = dispersed(constant(dispersion)) if dispersion else dispersed(constant(1.0))
    for wide, plain in [(families[0], PLAIN[0]), (families[-1], PLAIN[-1])]:
        wide = wide.at(np.array([dispersion], float))
        for ours, theirs in zip(wide.expand(PREDICTOR)[1:], plain.expand(PREDICTOR)[1:], strict=True):
            assert ours == pytest.approx(theirs, rel=1e-7, abs=1e-8)
        totals = [family.expand(PREDICTOR).deviance + family.constant for family in (wide, plain)]
        assert totals[0] == pytest.approx(totals[1], rel=1e-9)
        assert np.array(wide.cdf(PREDICTOR)) == pytest.approx(np.array(plain.cdf(PREDICTOR)))
        assert wide.deviance(PREDICTOR) == pytest.approx(plain.deviance(PREDICTOR), abs=1e-6)


@pytest.mark.parametrize("t", [0, 1e-12, 1e-5, 1e-3, 0.062, 0.063, 0.5, 30, 1e8])
@pytest.mark.parametrize("count", [2, 7, 300, 100_000])
def test_rising_products_are_their_sums(t, count):
    j = np.arange(count, dtype=float)
    each = j / (1 + j * t)
    sums = [np.log1p(j * t).sum(), each.sum(), -(each**2).sum(), 2 * (each**3).sum()]
    found = log_gamma.log_rising(np.array([t], float), np.array([count], float))[:, 0]
    assert found[0] == pytest.approx(sums[0], rel=1e-10, abs=1e-10)
    assert found[1:] == pytest.approx(sums[1:], rel=1e-6, abs=0)


@pytest.mark.parametrize("dispersion", [1e-6, 1e-4, 0.02, 2])
def test_the_cdf_of_many_trials(dispersion):
    counts, size = np.array([900.0, 2900, 3000, 3100, 9500]), 1 / dispersion
    own = (constant(dispersion),)
    family = BetaBinomial(LOGIT, counts, np.ones(5), np.full(5, 1e4), submodels=own)
    expected = stats.betabinom.cdf(counts, 10_000, 0.3 * size, 0.7 * size)
    assert family.cdf(np.full(5, special.logit(0.3)))[1] == pytest.approx(expected, abs=2e-3)
