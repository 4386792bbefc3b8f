"""What inference costs: a Satterthwaite summary against its fit, a bootstrap, and Tukey's test.

python benchmarks/inference.py [--cases NAME ...]
"""

import argparse
from functools import partial

import numpy as np
from suite import CASES
from timing import BUDGET, figure, markdown_table, timed

import shrinkage as sh

LINEAR = [name for name, (_, family, _) in CASES.items() if family == "gaussian"]


def fit_case(name):
    formula, _, load = CASES[name]
    return partial(sh.lmer, formula, load(np.random.default_rng(1)))


def best(fit, use):
    """The best warm times of a fit and of its first use, which no cached result can help."""
    use(fit())
    times = []
    while np.sum(times) < BUDGET:
        seconds, fitted = timed(fit)
        times.append((seconds, timed(partial(use, fitted))[0]))
    return np.min(times, axis=0)


def trial(treatments=200, blocks=6):
    rng = np.random.default_rng(1)
    t, b = np.divmod(rng.permutation(treatments * blocks)[: -treatments // 2], blocks)
    y = rng.normal(size=treatments)[t] + rng.normal(size=blocks)[b] + rng.normal(size=len(t))
    return partial(sh.lmer, "y ~ factor(t) + (1 | b)", {"y": y, "t": t, "b": b})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=LINEAR, default=LINEAR, metavar="NAME")
    rows = []
    for name in parser.parse_args().cases:
        fit, summary = best(fit_case(name), lambda fitted: fitted.summary())
        rows.append([name, figure(1e3 * fit), figure(1e3 * summary), f"{summary / fit:.2f}"])
    print(markdown_table(["Case", "Fit, ms", "Summary, ms", "Summary / fit"], rows), end="\n\n")

    tasks = {
        "Bootstrap of sleepstudy, 1,000 replicates": (
            fit_case("sleepstudy"),
            lambda f: f.confint("bootstrap", rng=1),
        ),
        "Profile intervals of sleepstudy": (fit_case("sleepstudy"), lambda f: f.confint()),
        "Tukey's test of 200 means, 19,900 pairs": (trial(), lambda f: f.marginal_means("t").contrasts),
    }
    print(
        markdown_table(["Task", "Seconds"], [[name, figure(best(*task)[1])] for name, task in tasks.items()])
    )


if __name__ == "__main__":
    main()
