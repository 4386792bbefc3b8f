"""Members, related levels, patterned terms and residual structures, against their textbook formulas."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import chdtrc

import shrinkage as sh
from shrinkage.core.errors import ShrinkageError

SUBJECTS, VISITS = 36, 5


def lags(values):
    return np.abs(np.subtract.outer(np.asarray(values), np.asarray(values)))


def same(labels):
    return np.equal.outer(np.asarray(labels), np.asarray(labels)).astype(float)


@cache
def kinship(markers=20):
    """Singular, and with four lines that have no rows."""
    scores = np.random.default_rng(1).normal(size=(SUBJECTS + 4, markers))
    return pd.DataFrame(scores @ scores.T / markers)


@cache
def family_tree():
    rng, size = np.random.default_rng(2), SUBJECTS + 4
    parents = np.array([rng.integers(-1, animal, 2) for animal in range(size)])
    matrix = np.eye(size)
    for animal, (sire, dam) in enumerate(parents):  # the tabular method
        row = sum(matrix[parent, :animal] for parent in (sire, dam) if parent >= 0) / 2
        matrix[animal, :animal] = matrix[:animal, animal] = row
        matrix[animal, animal] += matrix[sire, dam] / 2 if min(sire, dam) >= 0 else 0
    known = np.where(parents < 0, np.nan, parents)
    return sh.Pedigree(pd.DataFrame({"animal": range(size), "sire": known[:, 0], "dam": known[:, 1]})), matrix


@cache
def study():
    """Visits with gaps and dropouts, in no order. The rows also lie in two fields, with plots missing."""
    rng = np.random.default_rng(0)
    subject, visit = np.divmod(np.arange(SUBJECTS * VISITS), VISITS)
    data = pd.DataFrame({"id": subject, "t": visit, "site": subject // 18, "row": subject % 18})
    data = data.assign(x=rng.normal(size=len(data)), w=rng.uniform(0.5, 2, len(data)), arm=subject % 2)
    data["h"], data["a"], data["b"] = rng.integers(0, 9, (3, len(data)))
    data["day"] = visit * 3 + rng.uniform(0, 2, len(data))
    serial = same(subject) * (5 * 0.7 ** lags(visit) + 1) + 0.4 * np.eye(len(data))
    noise = np.linalg.cholesky(serial) @ rng.normal(size=len(data)) * (1 + visit / 6)
    lines = rng.multivariate_normal(np.zeros(SUBJECTS + 4), kinship() + family_tree()[1], 2)
    members = rng.normal(size=9)
    data["y"] = data.x + noise + rng.normal(size=9)[data.h] + members[data.a] - members[data.b]
    data["y"] += lines[0, subject] / 2 + lines[1, subject] * data.x / 2
    return data.sample(frac=0.85, random_state=0)


def signed(d):
    z = np.eye(9)[d.a] - np.eye(9)[d.b] * d.w.to_numpy()[:, None]
    return z @ z.T


def related(matrix, d):
    return np.asarray(matrix)[np.ix_(d.id, d.id)]


def with_slope(d, intercept, slope, correlation):
    z, covariance = np.column_stack([np.ones(len(d)), d.x]), intercept * slope * correlation
    return z @ [[intercept**2, covariance], [covariance, slope**2]] @ z.T


def spread(sds, levels):
    own = np.asarray(sds)[levels]
    return np.outer(own, own)


def unstructured(values):
    """From each visit's standard deviation followed by its correlations with the earlier ones."""
    values, sds, correlations = iter(values), [], np.eye(VISITS)
    for later in range(VISITS):
        sds.append(next(values))
        for earlier in range(later):
            correlations[later, earlier] = correlations[earlier, later] = next(values)
    return correlations * np.outer(sds, sds)


def eye(d):
    return np.eye(len(d))


def field(d, down, across):
    return same(d.site) * down ** lags(d.row) * across ** lags(d.t)


def exchangeable(d, rho):
    return same(d.id) * (rho + (1 - rho) * eye(d))


# The random terms, the options, and V from the parameters in the order that confint lists them.
CASES = {
    "members": (
        "(1 | mm(a, b, weights = c(1, -w))) + (1 | id)",
        {},
        lambda d, p: p[0] ** 2 * signed(d) + p[1] ** 2 * same(d.id) + p[2] ** 2 * eye(d),
    ),
    "kinship": (
        "(1 | id) + (1 | h)",
        {"relationships": lambda: {"id": kinship()}},
        lambda d, p: p[0] ** 2 * related(kinship(), d) + p[1] ** 2 * same(d.h) + p[2] ** 2 * eye(d),
    ),
    "kinship alone": (
        "(1 | id)",
        {"relationships": lambda: {"id": kinship().iloc[:, ::-1]}, "weights": "w"},
        lambda d, p: p[0] ** 2 * related(kinship(), d) + p[1] ** 2 * np.diag(1 / d.w),
    ),
    "kinship with slopes": (
        "(x | id)",
        {"relationships": lambda: {"id": kinship(60)}},
        lambda d, p: with_slope(d, *p[:3]) * related(kinship(60), d) + p[3] ** 2 * eye(d),
    ),
    "pedigree with slopes": (
        "(x | id) + (1 | h:t:arm)",
        {"relationships": lambda: {"id": family_tree()[0]}, "weights": "w"},
        lambda d, p: (
            with_slope(d, *p[:3]) * related(family_tree()[1], d)
            + p[3] ** 2 * same(d.h) * same(d.t) * same(d.arm)
            + p[4] ** 2 * np.diag(1 / d.w)
        ),
    ),
    "ar1 term": (
        "ar1(0 + factor(t) | id) + (1 | h)",
        {},
        lambda d, p: p[0] ** 2 * same(d.id) * p[1] ** lags(d.t) + p[2] ** 2 * same(d.h) + p[3] ** 2 * eye(d),
    ),
    "cs term in the remainder": (
        "(1 | id) + cs(1 + x + w | h)",
        {},
        lambda d, p: (
            p[0] ** 2 * same(d.id)
            + same(d.h) * ((z := np.c_[d.x**0, d.x, d.w] * p[1:4]) @ (p[4] + (1 - p[4]) * np.eye(3)) @ z.T)
            + p[5] ** 2 * eye(d)
        ),
    ),
    "intercept beside equal variances": (
        "(1 | id) + diag(0 + x + w | id, hom = TRUE)",
        {},
        lambda d, p: (
            same(d.id) * (p[0] ** 2 + p[1] ** 2 * (np.outer(d.x, d.x) + np.outer(d.w, d.w)))
            + p[2] ** 2 * eye(d)
        ),
    ),
    "diag": (
        "(1 | id)",
        {"residual": "diag(t)"},
        lambda d, p: p[0] ** 2 * same(d.id) + spread(p[1:], d.t) * eye(d),
    ),
    "ar1": (
        "(x | id) + (1 | h)",
        {"residual": "ar1(t | id)", "weights": "w"},
        lambda d, p: (
            same(d.id) * (with_slope(d, *p[:3]) + p[4] ** 2 * p[5] ** lags(d.t) / np.outer(d.w, d.w) ** 0.5)
            + p[3] ** 2 * same(d.h)
        ),
    ),
    "ar1 with variances": (
        "",
        {"residual": "ar1(t | id, hom = FALSE)"},
        lambda d, p: same(d.id) * spread(p[:5], d.t) * p[5] ** lags(d.t),
    ),
    "car1": ("", {"residual": "car1(day | id)"}, lambda d, p: p[0] ** 2 * same(d.id) * p[1] ** lags(d.day)),
    "cs": (
        "(1 | h)",
        {"residual": "cs(t | id)"},
        lambda d, p: p[0] ** 2 * same(d.h) + p[1] ** 2 * exchangeable(d, p[2]),
    ),
    "us": ("", {"residual": "us(t | id)"}, lambda d, p: same(d.id) * unstructured(p)[np.ix_(d.t, d.t)]),
    "field": ("", {"residual": "ar1(row):ar1(t) | site"}, lambda d, p: p[0] ** 2 * field(d, *p[1:])),
    "field with kinship": (
        "(1 | id) + (1 | h)",
        {"residual": "ar1(row):ar1(t) | site", "relationships": lambda: {"id": kinship()}},
        lambda d, p: p[0] ** 2 * related(kinship(), d) + p[1] ** 2 * same(d.h) + p[2] ** 2 * field(d, *p[3:]),
    ),
}


def call(name, fixed="x + arm", data=None, **more):
    terms, options, _ = CASES[name]
    options = {key: value() if callable(value) else value for key, value in options.items()}
    formula = f"y ~ {fixed} + {terms}" if terms else f"y ~ {fixed}"
    return sh.lmer(formula, study() if data is None else data, **options, **more)


fitted = cache(call)


def parameters(fit):
    table = fit.varcomp().drop(columns=["group", "term", "variance"]).to_numpy()
    return table[~np.isnan(table)]


def design():
    return np.c_[np.ones(len(study())), study().x, study().arm]


def criterion(v, reml=True):
    x, y, inverse = design(), study().y.to_numpy(), np.linalg.inv(v)
    information = x.T @ inverse @ x
    left = y - x @ np.linalg.solve(information, x.T @ inverse @ y)
    restriction = np.linalg.slogdet(information)[1] - x.shape[1] * np.log(2 * np.pi) if reml else 0
    return np.linalg.slogdet(2 * np.pi * v)[1] + left @ inverse @ left + restriction


def slopes(function, at, step=1e-4):
    return np.array([function(at + move) - function(at - move) for move in step * np.eye(len(at))]) / (
        2 * step
    )


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_a_fit_is_the_minimum_of_the_dense_criterion(name, reml):
    fit, v = fitted(name) if reml else call(name, reml=False), CASES[name][2]
    found = parameters(fit)
    assert fit.converged
    assert fit.criterion == pytest.approx(criterion(v(study(), found), reml), abs=1e-4)
    gradient = slopes(lambda p: criterion(v(study(), p), reml), found)
    bounded = np.isin(found, [-1, -0.5, 0, 1])  # on a bound, which the data push against
    assert np.abs(gradient[~bounded]).max() < 5e-3
    assert np.where(found == 1, -gradient, gradient)[bounded].min(initial=0) >= 0
    assert fit.n_parameters == len(found) + 3
    inverse, x = np.linalg.inv(v(study(), found)), design()
    covariance = np.linalg.inv(x.T @ inverse @ x)
    np.testing.assert_allclose(fit.vcov(), covariance, rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(fit.coefficients, covariance @ x.T @ inverse @ study().y, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["ar1 term", "diag", "ar1 with variances", "car1", "cs", "field with kinship"]
)
def test_small_sample_inference_follows_the_papers(name):
    fit, x = fitted(name), design()
    found, v = parameters(fit), lambda p: CASES[name][2](study(), p)
    hessian = slopes(lambda p: slopes(lambda q: criterion(v(q)), p, 1e-3), found, 1e-3)
    w, inverse = 2 * np.linalg.inv(hessian), np.linalg.inv(v(found))
    phi, moved = np.linalg.inv(x.T @ inverse @ x), slopes(v, found) @ inverse @ x
    p = x.T @ inverse @ moved
    gradients = np.einsum("iaa->ia", phi @ p @ phi)
    df = 2 * phi.diagonal() ** 2 / np.einsum("ia,ij,ja->a", gradients, w, gradients)
    np.testing.assert_allclose(fit.fixef()["df"], df, rtol=0.01)

    q = np.einsum("ij,ina,jnb->ab", w, moved, inverse @ moved) - np.einsum("ij,iab,jbc->ac", w, p, phi @ p)
    adjusted = phi + 2 * phi @ q @ phi
    np.testing.assert_allclose(fit.vcov(method="kenward-roger"), adjusted, rtol=2e-3, atol=1e-5)

    table = fit.varcomp(se=True)
    is_sd = np.isin(found, table["sd"])
    np.testing.assert_allclose(table["se"], (2 * found * np.sqrt(w.diagonal()))[is_sd], rtol=0.01)


@pytest.mark.parametrize("name", ["kinship", "kinship alone", "field with kinship"])
def test_related_levels_with_no_rows_get_the_textbook_blups(name):
    fit, data, x = fitted(name), study(), design()
    found = parameters(fit)
    inverse, g = np.linalg.inv(CASES[name][2](data, found)), found[0] ** 2 * kinship().to_numpy()
    table, across = fit.ranef("id").table, g[:, data.id]
    np.testing.assert_allclose(table.estimate, across @ inverse @ (data.y - x @ fit.coefficients), atol=1e-5)
    conditional = g - across @ inverse @ across.T
    np.testing.assert_allclose(table.condsd**2, conditional.diagonal(), atol=1e-5)
    assert table.n.tolist() == np.bincount(data.id, minlength=len(g)).tolist()
    # The errors add those of the coefficients, and a little for the variances.
    along = across @ inverse @ x
    plug_in = np.sqrt((conditional + along @ fit.vcov().to_numpy() @ along.T).diagonal())
    assert (table.se / plug_in).between(0.98, 1.25).all()


@pytest.mark.parametrize("name", CASES)
def test_simulated_responses_have_the_fitted_covariance(name):
    fit = fitted(name)
    root = np.linalg.cholesky(CASES[name][2](study(), parameters(fit)))
    for options in ({}, {"new_data": study()}):
        drawn = fit.simulate(2000, 0, **options).to_numpy() - (design() @ fit.coefficients)[:, None]
        spectrum = np.linalg.eigvalsh(np.cov(np.linalg.solve(root, drawn)))
        # Marchenko and Pastur's edges, for 153 rows and 2,000 draws, are 0.52 and 1.63.
        assert 0.48 < spectrum[0] < spectrum[-1] < 1.7


@pytest.mark.parametrize("name", CASES)
def test_every_reading_works(name):
    fit, data = fitted(name), study()
    v = CASES[name][2](data, parameters(fit))
    for group, term in fit.random_terms[:2]:
        effects = fit.ranef(group, term)
        assert np.isfinite(effects.table[["estimate", "se", "lower", "upper"]]).all(axis=None)
        assert effects.ranks()["p_best"].sum() == pytest.approx(1)
    np.testing.assert_allclose(fit.predict(data), fit.fitted(), atol=1e-9)
    new = fit.predict(data, groups=False, interval="prediction")
    assert np.mean(new.se**2 / v.diagonal()) == pytest.approx(1.2, abs=0.3)
    assert (fit.predict(data.head(), interval="confidence").se > 0).all()
    assert fit.refit(data[["y"]]).criterion[0] == pytest.approx(fit.criterion)
    assert 0 < fit.r2()["marginal"] <= fit.r2()["conditional"] + 1e-12 < 1
    whole, single = fit.anova(method="kenward-roger"), fit.fixef(method="kenward-roger")
    assert whole.p_value["x"] == pytest.approx(single.p_value["x"], rel=1e-3, abs=1e-12)
    assert "Residual" in str(fit)


@pytest.mark.parametrize("name", ["members", "ar1 term", "car1", "diag"])
def test_profile_limits_raise_the_dense_criterion_by_the_quantile(name):
    from scipy.optimize import minimize

    fit, v = call(name, reml=False), CASES[name][2]
    found, limits = parameters(fit), fit.confint()
    for at, end in ((1, "lower"), (len(found) - 1, "upper")):
        held = limits[end].iloc[at]
        best = minimize(
            lambda p, at=at, held=held: criterion(v(study(), np.insert(p, at, held)), False),
            np.delete(found, at),
            bounds=[
                (1e-3, None if value in fit.varcomp().sd.values else 1) for value in np.delete(found, at)
            ],
        )
        assert best.fun - fit.criterion == pytest.approx(3.8415, abs=0.01)


@pytest.mark.parametrize(
    ("terms", "related_ids"),
    [("(1 | id)", True), ("(1 | mm(a, b, weights = c(1, -w)))", False), ("ar1(0 + factor(t) | id)", False)],
)
def test_a_generalised_fit_is_the_minimum_of_the_dense_laplace_criterion(terms, related_ids):
    from scipy.stats import poisson

    data, x = study(), design()
    counts = np.random.default_rng(3).poisson(np.exp(1 + data.y / 4))
    options = {"relationships": {"id": kinship()}} if related_ids else {}
    fit = sh.glmer(f"k ~ x + arm + {terms}", data.assign(k=counts), "poisson", quadrature=1, **options)

    def laplace(p):
        g = same(data.id) * p[4] ** lags(data.t) if len(p) > 4 else signed(data)
        g, effects = p[3] ** 2 * (related(kinship(), data) if related_ids else g), np.zeros(len(data))
        for _ in range(12):
            mean = np.exp(x @ p[:3] + effects)
            effects = g @ np.linalg.solve(eye(data) + mean[:, None] * g, counts - mean + mean * effects)
        penalty = effects @ (counts - mean) + np.linalg.slogdet(eye(data) + mean[:, None] * g)[1]
        return penalty - 2 * poisson.logpmf(counts, mean).sum()

    found = np.append(fit.coefficients, parameters(fit))
    assert fit.criterion == pytest.approx(laplace(found), abs=1e-4)
    assert np.abs(slopes(laplace, found)).max() < 0.02

    default = sh.glmer(f"k ~ x + arm + {terms}", data.assign(k=counts), "poisson", **options)
    assert default.converged
    np.testing.assert_allclose(parameters(default), parameters(fit), rtol=0.05)
    assert np.isfinite(default.ranef(*default.random_terms[0]).table.se).all()
    assert (default.predict(data.head(), average=True, interval="confidence").se > 0).all()


@pytest.mark.parametrize(
    ("small", "large", "df"),
    [
        (("(1 | h)", None), ("(1 | h)", "ar1(t | id)"), 1),
        (("1", "ar1(t | id)"), ("1", "us(t | id)"), 13),
        (("(1 | id)", None), ("1", "us(t | id)"), 13),
        (("1", "diag(t)"), ("1", "cs(t | id, hom = FALSE)"), 1),
        (("1", "ar1(t | id)"), ("1", "ar1(row):ar1(t) | site"), 1),
        (("(1 | id)", None), ("ar1(0 + factor(t) | id)", None), 1),
        (("(1 | id)", None), ("(1 | id) + (1 | mm(a, b))", None), 1),
        (("1", "us(t | id)"), ("arm", "us(t | id)"), 1),
        (("1", "cs(t | id)"), ("1", "us(t | id)"), 13),
        (("1", "diag(t)"), ("1", "us(t | id)"), 10),
        (("1", "cs(t | id)"), ("(1 | id)", "ar1(t | id)"), 1),
        (("1", "ar1(t | id)"), ("ar1(0 + factor(t) | id)", None), 1),
        (("(1 | id:t)", "ar1(t | id)"), ("1", "us(t | id)"), 12),
    ],
)
def test_nested_structures_are_tested(small, large, df):
    fits = [sh.lmer(f"y ~ x + {terms}", study(), False, residual=own) for terms, own in (small, large)]
    test = sh.lrt(*fits)
    assert (test.df, test.statistic) == (df, pytest.approx(fits[0].criterion - fits[1].criterion))
    # An arm's mean costs a degree of freedom for every visit, and the one coefficient, among the subjects.
    lost = VISITS + 1.5 if large[0] == "arm" else 0
    assert test.p_value == pytest.approx(chdtrc(df, test.statistic * (1 - lost / SUBJECTS)), rel=0.03)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        (("1", "ar1(t | id)"), ("1", "cs(t | id, hom = FALSE)")),
        (("1", "diag(arm)"), ("1", "us(t | id)")),
        (("(1 | mm(a, b))", None), ("(1 | a) + (1 | b)", None)),
        (("diag(0 + factor(arm) | h)", None), ("ar1(0 + factor(arm) | h) + (1 | id)", None)),
        (("1", "ar1(t | id)"), ("(1 | id) + (1 | h)", None)),
        (("(x | h)", None), ("cs(0 + factor(t) | h)", None)),
    ],
)
def test_other_structures_are_not_nested(small, large):
    with pytest.raises(ShrinkageError, match="not nested"):
        sh.lrt(*(sh.lmer(f"y ~ x + {terms}", study(), residual=own) for terms, own in (small, large)))


@pytest.mark.parametrize(
    ("terms", "options", "cause"),
    [
        ("(1 | id)", {"residual": "cs(t | id)"}, "'id' and the residual cannot be told apart"),
        ("(1 | id)", {"residual": "us(t | id)"}, "'id' and the residual cannot be told apart"),
        ("cs(0 + factor(t) | id, hom = TRUE)", {}, "'id' and the residual cannot be told apart"),
        ("factor(id) + (1 | id)", {"relationships": {"id": kinship()}}, "already give each level"),
        ("(1 | mm(a, b))", {"solver": "iterative"}, "iterative solver takes no"),
        ("1", {"residual": "us(day | id)"}, "the limit for this residual is 30"),
        ("1", {"residual": "ar1(t | day)"}, "has two rows"),
        ("(1 | id)", {"residual": "diag(t)", "priors": {"residual": sh.Fixed(1)}}, "takes no prior"),
    ],
)
def test_what_cannot_be_estimated_is_refused(terms, options, cause):
    with pytest.raises(ShrinkageError, match=cause):
        sh.lmer(f"y ~ x + {terms}", study(), **options)


def test_glmer_says_why_it_takes_no_residual_structure():
    with pytest.raises(ShrinkageError, match="poisson model has no residuals"):
        sh.glmer("t ~ x + (1 | id)", study(), "poisson", residual="ar1(t | id)")


def test_the_residual_covariance_is_given_by_visit():
    for name in ("us", "ar1 with variances", "cs"):
        fit = fitted(name)
        own = pd.DataFrame({"id": 0, "t": range(VISITS), "h": range(VISITS)})
        expected = CASES[name][2](own, parameters(fit))
        expected -= fit.covariance("h").iloc[0, 0] * np.eye(VISITS) if fit.groups else 0
        np.testing.assert_allclose(fit.covariance("Residual"), expected)
        assert fit.sigma == pytest.approx(expected[0, 0] ** 0.5)


def test_a_known_variance_leaves_the_others_where_they_were():
    free = fitted("cs")
    held = call("cs", priors={"h": sh.Fixed(free.covariance("h").iloc[0, 0])})
    np.testing.assert_allclose(parameters(held), parameters(free), rtol=1e-5)


def test_variances_in_very_different_units_are_the_sample_variances():
    data = study().assign(y=study().y * 10.0 ** (-1.5 * study().t))
    fit = sh.lmer("y ~ factor(t)", data, residual="diag(t)")
    np.testing.assert_allclose(fit.varcomp().variance, data.groupby("t").y.var(), rtol=1e-5)


@pytest.mark.parametrize("residual", ["ar1(t | id)", "cs(t | id)", "car1(day | id)"])
def test_a_response_that_is_constant_within_subjects_is_refused(residual):
    with pytest.raises(ShrinkageError, match="perfectly correlated"):
        sh.lmer("y ~ arm", study().assign(y=np.sin(study().id)), residual=residual)


def test_a_new_member_in_two_places_of_a_row_is_one_effect():
    fit = sh.lmer("y ~ 1 + (1 | mm(a, b, weights = c(0.5, 0.5)))", study())
    new = pd.DataFrame({"a": [50, 50, 50], "b": [50, 51, None]})
    twice, two, half = fit.predict(new, interval="confidence").se ** 2
    # The effects' variances are 1, 1/2 and 1/4 of the term's, beside the same error of the mean.
    assert twice - two == pytest.approx(2 * (two - half))
    assert twice > two
