"""How each Python package is called on a case of the suite. mixed_models.py runs this file.

Every call goes from the same pandas frame to a fit, and returns its criterion (-2 log likelihood).
Where a package's fastest call depends on the data it has several, and the fastest one counts.
"""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from suite import CASES
from timing import BUDGET, report_calls

RANDOM_TERM = re.compile(r" \+ \(([^|]+)\|(\w+)\)")


@dataclass(frozen=True)
class Model:
    """A case's formula, taken apart for the packages that do not read lme4's."""

    formula: str
    family: str

    @property
    def terms(self) -> dict[str, str]:
        """The effects of each grouping factor, such as {"g": "1 + x"}."""
        return {group: effects for effects, group in RANDOM_TERM.findall(self.formula)}

    @property
    def intercepts_only(self) -> bool:
        return set(self.terms.values()) == {"1"}

    @property
    def fixed(self) -> str:
        return RANDOM_TERM.sub("", self.formula)

    def arrays(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The response and the fixed columns; the suite's fixed effects are all additive."""
        response, right = self.fixed.split(" ~ ")
        names = [name for name in right.split(" + ") if name != "1"]
        columns = [pd.get_dummies(frame[names], drop_first=True).to_numpy(float)] if names else []
        return frame[response].to_numpy(float), np.column_stack([np.ones(len(frame)), *columns])


def fit_shrinkage(
    sh: Any, model: Model, frame: pd.DataFrame, reml: bool = True, solver: str = "exact"
) -> float:
    if model.family == "gaussian":
        # Exact, so that the criterion can be checked against the peers'.
        return sh.lmer(model.formula, frame, reml=reml, solver=solver).criterion
    fit = sh.glmer(model.formula, frame, model.family, quadrature=1)
    fit.vcov()  # Standard errors are computed on first use, and glmm's fit includes them.
    return fit.criterion


def fit_glmm(glmm: Any, model: Model, frame: pd.DataFrame, categories: bool = False) -> float:
    if categories:  # pandas codes a long column of labels faster than glmm does.
        frame = frame.astype(dict.fromkeys(model.terms, "category"))
    fit = glmm.fit(frame, model.formula, model.family, satterthwaite=False, anova_test="Wald")
    return -2 * fit.loglik


def fit_gpboost(gpboost: Any, model: Model, frame: pd.DataFrame, **options: str) -> float:
    codes = np.column_stack([pd.factorize(frame[group])[0] for group in model.terms])
    y, x = model.arrays(frame)
    likelihood = "bernoulli_logit" if model.family == "binomial" else model.family
    fit = gpboost.GPModel(group_data=codes, likelihood=likelihood, **options)
    fit.fit(y=y, X=x)
    return 2 * fit.get_current_neg_log_likelihood()


def fit_statsmodels(mixed: Any, model: Model, frame: pd.DataFrame) -> float:
    if len(model.terms) == 1:
        [(group, effects)] = model.terms.items()
        fit = mixed.MixedLM.from_formula(model.fixed, frame, groups=group, re_formula=effects)
    else:
        fit = _variance_components(mixed, model, frame)
    return -2 * fit.fit(method="lbfgs").llf  # Its default optimiser fails on league.


def _variance_components(mixed: Any, model: Model, frame: pd.DataFrame) -> Any:
    """statsmodels needs independent groups: a factor that holds all the others, or else the whole table."""
    from scipy import sparse

    def indicators(labels: np.ndarray) -> Any:
        codes = pd.factorize(labels)[0]
        z = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
        return z.toarray() if z.shape[1] <= 200 else z

    codes = pd.DataFrame({group: pd.factorize(frame[group])[0] for group in model.terms})
    outer = codes.max().idxmin()
    nested = all(codes.groupby(group)[outer].nunique().max() == 1 for group in codes if group != outer)
    groups = codes[outer].to_numpy() if nested else np.zeros(len(frame), int)
    parts = [part for _, part in codes.groupby(groups)]
    matrices = [[indicators(part[group].to_numpy()) for part in parts] for group in codes]
    names = [[list(map(str, range(z.shape[1]))) for z in row] for row in matrices]
    return mixed.MixedLM(*model.arrays(frame), groups, exog_vc=mixed.VCSpec(list(codes), names, matrices))


@dataclass(frozen=True)
class Peer:
    """A package to time. `reml` says which criterion it reports for a Gaussian model."""

    module: str
    calls: dict[str, Callable[..., float]]
    expresses: Callable[[Model], bool] = lambda model: True
    reml: bool = True


PEERS = {
    "shrinkage": Peer("shrinkage", {"default": fit_shrinkage}),
    # The one case on which our default solver iterates, as GPBoost's does.
    "auto": Peer(
        "shrinkage",
        {"default": partial(fit_shrinkage, solver="auto")},
        lambda model: model.formula == CASES["ratings"][0],
    ),
    "glmm": Peer("glmm", {"default": fit_glmm, "categories": partial(fit_glmm, categories=True)}),
    "gpboost": Peer(
        "gpboost",
        {"default": fit_gpboost, "cholesky": partial(fit_gpboost, matrix_inversion_method="cholesky")},
        lambda model: model.intercepts_only,  # Its slopes cannot be correlated.
        reml=False,
    ),
    "statsmodels": Peer(
        "statsmodels.regression.mixed_linear_model",
        {"default": fit_statsmodels},
        lambda model: model.family == "gaussian" and (len(model.terms) == 1 or model.intercepts_only),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("call")
    parser.add_argument("case", choices=CASES)
    parser.add_argument("file")
    parser.add_argument("--ml", action="store_true", help="one fit of shrinkage by maximum likelihood")
    args = parser.parse_args()
    peer, model, frame = PEERS[args.peer], Model(*CASES[args.case][:2]), pd.read_csv(args.file)
    options = {"reml": False} if args.ml else {}
    fit = partial(peer.calls[args.call], import_module(peer.module), model, frame, **options)
    report_calls(lambda: {"criterion": float(fit())}, budget=0 if args.ml else BUDGET)


if __name__ == "__main__":
    main()
