"""Groups in a mixed model: effects that are not normal, tests among few groups, and small trials."""

import numpy as np
import pandas as pd
from leaders_priors import LEADERS, TRUTHS
from scipy.special import expit
from timing import markdown_table

import shrinkage as sh

MODELS = {
    "one-way": "y ~ x + (1 | g)",
    "crossed": "y ~ x + (1 | g) + (1 | h)",
    "slope": "y ~ x + (1 + x | g)",
    "binomial": "y ~ x + (1 | g)",
    "poisson": "y ~ x + (1 | g)",
}
LEVELS, REPEATS = 300, 30
EVEN, UNEVEN = [10] * 10, [2, 2, 3, 3, 5, 6, 10, 15, 30, 60]
# The model, the groups' sizes, their standard deviation, and the term that is tested.
TESTS = {
    "Two arms": ("one-way", EVEN, 1.0, "arm"),
    "Two arms, groups alike": ("one-way", EVEN, 0.0, "arm"),
    "Four kinds": ("one-way", EVEN, 1.0, "kind"),
    "Four kinds, groups alike": ("one-way", EVEN, 0.0, "kind"),
    "Four kinds, 2 to 60 rows": ("one-way", UNEVEN, 1.0, "kind"),
    "A slope that varies": ("slope", EVEN, 0.5, "x"),
    "Two arms, binomial": ("binomial", EVEN, 1.0, "arm"),
    "Four kinds, Poisson": ("poisson", EVEN, 1.0, "kind"),
}
COEFFICIENTS = {
    "Binomial, ten groups": ("binomial", EVEN, 1.0),
    "Binomial, ten groups alike": ("binomial", EVEN, 0.0),
    "Poisson, six groups": ("poisson", EVEN[:6], 1.0),
    "Poisson, ten groups of 2 to 60 rows": ("poisson", UNEVEN, 1.0),
    "Poisson, twenty groups": ("poisson", EVEN * 2, 1.0),
}
TEST_REPEATS = 500
SMALL, LARGE = [3, 4, 5, 6, 8, 10], [100, 200]
# The family, the groups' sizes, the standard deviation of their slopes, and the term that is tested.
SLOPES = {
    "Poisson, eight groups of 15 rows": ("poisson", [15] * 8, 0.3, "x"),
    "Poisson, five groups, two large": ("poisson", SMALL[1::2] + LARGE, 0.3, "x"),
    "Poisson, eight groups, two large": ("poisson", SMALL + LARGE, 0.3, "x"),
    "The same, for arm:x": ("poisson", SMALL + LARGE, 0.3, "arm:x"),
    "The same, binomial": ("binomial", np.multiply(SMALL + LARGE, 3), 0.5, "x"),
    "Poisson, 15 groups, two large": ("poisson", [*SMALL * 2, 5, *LARGE], 0.3, "x"),
    "Poisson, 30 groups, two large": ("poisson", SMALL * 4 + SMALL[:4] + LARGE, 0.3, "x"),
}
SLOPE_REPEATS = 300
# The shapes of two independent effects: the level where x is at the pivot, and the slope. Then the pivot.
LINES = {
    "Normal": ("normal", "normal", 14.5),
    "Skewed slopes, from x = 0": ("normal", "lognormal", 0),
    "Skewed slopes, about the mean x": ("normal", "lognormal", 14.5),
    "Skewed levels at the mean x": ("lognormal", "normal", 14.5),
    "Skewed levels at the first x": ("lognormal", "normal", 10),
    "Both skewed": ("lognormal", "lognormal", 14.5),
}


def simulated(model, sizes, effects, rng):
    """Rows in which no fixed effect is real, and the true effects on the link's scale."""
    g = np.arange(len(sizes)).repeat(np.multiply(sizes, 3 if model == "binomial" else 1))
    x, noise, others = rng.normal(size=(3, len(g)))
    h = rng.integers(max(len(sizes) // 3, 2), size=len(g))
    if model == "binomial":
        y = rng.binomial(1, expit(effects[g] - 0.7))
    elif model == "poisson":
        effects = 0.5 * effects
        y = rng.poisson(np.exp(np.minimum(effects[g] + 0.3, 15)))
    elif model == "slope":
        y = effects[g] * x + others[g] + noise
    else:
        y = effects[g] + 1.5 * noise + (others[h] if model == "crossed" else 0)
    return {"y": y, "x": x, "g": g, "h": h, "arm": g % 2, "kind": np.array(list("abcd"))[g % 4]}, effects


def fitted(model, formula, data, **options):
    if model in ("binomial", "poisson"):
        return sh.glmer(formula, data, model)
    return sh.lmer(formula, data, **options)


def effects_accuracy(model, shape, levels, repeats, seed=0):
    """For each prior, the coverage of the leaders and of all levels, and the squared error."""
    rng, rows = np.random.default_rng([seed, levels]), []
    centre = TRUTHS[shape](rng, 1_000_000).mean()
    for _ in range(repeats):
        data, truth = simulated(model, rng.integers(1, 6, levels), TRUTHS[shape](rng, levels) - centre, rng)
        fit, row = fitted(model, MODELS[model], data), {}
        for prior in ("normal", None, "auto"):
            effects = fit.ranef("g", "x" if model == "slope" else None, prior=prior)
            table, name = effects.table, prior or "default"
            covered = (table["lower"] <= truth) & (truth <= table["upper"])
            row[f"{name} leaders"] = covered[table["estimate"].nlargest(LEADERS).index].mean()
            row[f"{name} all"], row[f"{name} shaped"] = covered.mean(), effects.prior_shape is not None
            row[name] = np.mean((table["estimate"] - truth) ** 2)
        rows.append(row)
    return pd.DataFrame(rows).mean()


def null_p_values(model, sizes, sd, term, repeats, seed=0):
    """Of `lrt` after lmer, and of `anova` after glmer, where the term does nothing."""
    rng, rows, random = np.random.default_rng(seed), [], "(1 + x | g)" if model == "slope" else "(1 | g)"
    for _ in range(repeats):
        data, _ = simulated(model, sizes, rng.normal(0, sd, len(sizes)), rng)
        larger = fitted(model, f"y ~ {term} + {random}", data, reml=False)
        if larger.family == "gaussian":
            test = sh.lrt(fitted(model, f"y ~ {random}", data, reml=False), larger)
        else:
            test = larger.anova().loc[term]
        rows.append({"p_value": test.p_value, "p_chi_squared": test.p_chi_squared})
    return pd.DataFrame(rows)


def null_coefficients(model, sizes, sd, repeats, seed=0):
    """The p-values of `fixef` after glmer, for arms that do not differ, and lme4's."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(repeats):
        data, _ = simulated(model, sizes, rng.normal(0, sd, len(sizes)), rng)
        fit = fitted(model, "y ~ arm + x + (1 | g)", data)
        rows.append([fit.fixef(method=method)["p_value"]["arm"] for method in (None, "asymptotic")])
    return np.array(rows)


def varying_slopes(family, sizes, sd, rng):
    """Rows in which the slopes vary about zero, in both arms."""
    g = np.arange(len(sizes)).repeat(sizes)
    x, (levels, slopes) = rng.normal(size=len(g)), rng.normal(size=(2, len(sizes)))
    linear = 0.5 + 0.5 * levels[g] + sd * slopes[g] * x
    y = rng.poisson(np.exp(linear)) if family == "poisson" else rng.binomial(1, expit(linear))
    return {"y": y, "x": x, "g": g, "arm": g % 2}


def null_slopes(family, sizes, sd, term, repeats, seed=0):
    """The p-values of `fixef`, `lrt` and lme4's two tests, the last of which a profile interval inverts."""
    rng, rows, rest = np.random.default_rng(seed), [], "1" if term == "x" else "arm + x"
    for _ in range(repeats):
        data = varying_slopes(family, sizes, sd, rng)
        smaller, fit = (sh.glmer(f"y ~ {own} + (x | g)", data, family) for own in (rest, f"{rest} + {term}"))
        own, plain = (fit.fixef(method=method)["p_value"][term] for method in (None, "asymptotic"))
        test = sh.lrt(smaller, fit)
        rows.append([own, test.p_value, plain, test.p_chi_squared])
    return np.array(rows)


def lines(level, slope, pivot, rng):
    """Rows with x from 10 to 19, and each group's true intercept and slope."""
    levels, slopes = TRUTHS[level](rng, LEVELS), 0.2 * TRUTHS[slope](rng, LEVELS)
    g, intercepts = np.arange(LEVELS).repeat(rng.integers(2, 8, LEVELS)), levels - pivot * slopes
    x = rng.integers(10, 20, len(g))
    y = intercepts[g] + slopes[g] * x + 1.2 * rng.normal(size=len(g))
    return pd.DataFrame({"y": y, "x": x, "g": g}), intercepts, slopes


def line_coverage(level, slope, pivot, repeats, seed=0):
    """Of the top 3% and of all, among predictions at the first and the last x, intercepts and slopes."""
    rng, rows, g = np.random.default_rng(seed), [], np.arange(LEVELS)
    for _ in range(repeats):
        data, intercepts, slopes = lines(level, slope, pivot, rng)
        fit = sh.lmer(MODELS["slope"], data)
        for table, truth in (
            *(
                (fit.predict(pd.DataFrame({"g": g, "x": x}), interval="confidence"), intercepts + slopes * x)
                for x in (10, 19)
            ),
            (fit.ranef(term="(Intercept)").table, intercepts),
            (fit.ranef(term="x").table, slopes),
        ):
            covered = (table["lower"] <= truth) & (truth <= table["upper"])
            rows.append(
                [covered[table["estimate"].nlargest(len(table) * 3 // 100).index].mean(), covered.mean()]
            )
    return np.reshape(rows, (repeats, 4, 2)).mean(0)


def trial_coverage(sd, repeats, seed=0):
    """Of `compare`, for six treatments in two blocks."""
    rng, gen, block, covered = (
        np.random.default_rng(seed),
        np.tile(np.arange(6), 2),
        np.arange(2).repeat(6),
        [],
    )
    for _ in range(repeats):
        truth = rng.normal(0, sd, 6)
        y = truth[gen] + rng.normal(size=2)[block] + rng.normal(size=12)
        result = sh.trial({"gen": gen, "block": block, "yield": y})
        for first in (0, 2, 4):
            gap = result.compare(first, first + 1)
            covered.append(gap["lower"] <= truth[first] - truth[first + 1] <= gap["upper"])
    return np.mean(covered)


def print_effects():
    rows = []
    for model in MODELS:
        found = {shape: effects_accuracy(model, shape, LEVELS, REPEATS) for shape in TRUTHS}
        cells = [
            f"{f['default leaders']:.0%} ({f['normal leaders']:.0%}), {f['default all']:.0%}, "
            f"{f['auto'] / f['normal']:.2f}"
            for f in found.values()
        ]
        rows.append([model, *cells, f"{found['normal']['default shaped']:.0%}"])
    print(markdown_table(["Model", *TRUTHS, "False alarms"], rows), end="\n\n", flush=True)


def print_tests():
    rows = []
    for name, case in TESTS.items():
        rejected = (null_p_values(*case, TEST_REPEATS) < 0.05).mean()
        rows.append([name, *(f"{share:.1%}" for share in rejected)])
    print(markdown_table(["Ten groups", "`p_value`", "`p_chi_squared`"], rows), end="\n\n", flush=True)


def print_coefficients():
    rows = []
    for name, case in COEFFICIENTS.items():
        rejected = (null_coefficients(*case, TEST_REPEATS) < 0.05).mean(0)
        rows.append([name, *(f"{share:.1%}" for share in rejected)])
    print(markdown_table(["Two arms", "`fixef`", "`method='asymptotic'`"], rows), end="\n\n", flush=True)


def print_slopes():
    rows = []
    for name, case in SLOPES.items():
        rejected = (null_slopes(*case, SLOPE_REPEATS) < 0.05).mean(0)
        rows.append([name, *(f"{share:.1%}" for share in rejected)])
    columns = ["Slopes that vary", "`fixef`", "`lrt`", "`method='asymptotic'`", "`p_chi_squared`"]
    print(markdown_table(columns, rows), end="\n\n", flush=True)


def print_lines():
    rows = [
        [name, *(f"{top:.0%}, {whole:.0%}" for top, whole in line_coverage(*case, REPEATS))]
        for name, case in LINES.items()
    ]
    columns = ["Effects", "`predict` at 10", "At 19", "Intercepts", "Slopes"]
    print(markdown_table(columns, rows), end="\n\n", flush=True)


def print_trials():
    rows = [[f"{sd:g}", f"{trial_coverage(sd, 300):.1%}"] for sd in (0.5, 1, 3)]
    print(markdown_table(["Treatments' sd over the plots'", "Coverage of `compare`"], rows))


def main():
    print_effects()
    print_lines()
    print_tests()
    print_coefficients()
    print_slopes()
    print_trials()
