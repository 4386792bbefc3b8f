"""The values that the options of `shrinkage fit` take, and which of them go together."""

from typing import Literal

from shrinkage.core.errors import ShrinkageError

FitView = Literal[
    "summary",
    "fixef",
    "varcomp",
    "ranef",
    "ranks",
    "fitted",
    "anova",
    "confint",
    "means",
    "contrasts",
    "r2",
    "test",
    "slopes",
    "lrt",
    "simulations",
]
FamilyName = Literal[
    "gaussian", "binomial", "poisson", "negative-binomial", "gamma", "beta", "beta-binomial", "ordinal"
]
PartName = Literal["mean", "zero", "dispersion"]
SolverName = Literal["auto", "exact", "iterative"]
MethodName = Literal["profile", "bootstrap", "wald", "satterthwaite", "kenward-roger", "asymptotic"]
Adjustment = Literal["tukey", "dunnett", "holm", "bonferroni", "fdr", "none"]
IntervalKind = Literal["confidence", "prediction"]
AnovaType = Literal["2", "3"]

# The views that each option belongs to. With no --show, an option implies its first.
EFFECTS: tuple[FitView, ...] = ("ranef", "ranks")
MEANS: tuple[FitView, ...] = ("means", "contrasts")
TESTS: tuple[FitView, ...] = ("fixef", "anova", *MEANS, "slopes", "test")
VIEWS: dict[str, tuple[FitView, ...]] = {
    "against": ("lrt",),
    "simulate": ("simulations",),
    "assume": ("simulations",),
    "se": ("varcomp",),
    "top": ("ranks",),
    "rank-within": ("ranks",),
    "group": EFFECTS,
    "term": EFFECTS,
    "prior auto|normal": EFFECTS,
    "type": ("anova",),
    "method": ("confint",),
    "replicates": ("confint", "simulations"),
    "adjust": ("contrasts",),
    "part": ("fixef",),
    "versus": ("contrasts",),
    "slope": ("slopes", "contrasts"),
    "factor": MEANS,
    "by": (*MEANS, "slopes"),
    "at": (*MEANS, "slopes"),
    "test": ("test",),
    "method satterthwaite|kenward-roger|asymptotic": TESTS,
}


def chosen_view(show: FitView | None, given: list[str], predicting: bool) -> FitView:
    """Refuse options that would otherwise be ignored."""
    if predicting and (show or given):
        raise ShrinkageError(f"--predict shows only predictions. Leave out --{'show' if show else given[0]}.")
    show = show or (VIEWS[given[0]][0] if given else "summary")
    for name in given:
        if show not in VIEWS[name]:
            raise ShrinkageError(
                f"--{name} does not apply to {show}. Use it with --show {' or '.join(VIEWS[name])}."
            )
    return show


def check_family(
    family: FamilyName,
    options: dict[str, str | None],
    reml: bool | None,
    interval: IntervalKind | None,
    residual: str | None,
) -> None:
    for name, value in options.items():
        if family == "gaussian" and value is not None:
            raise ShrinkageError(
                f"--{name} is for --family other than gaussian. Add one, or leave out --{name}."
            )
    if family != "gaussian" and residual is not None:
        raise ShrinkageError(
            f"A {family} model has no residuals for --residual to structure. Give the formula a term such as "
            "ar1(0 + factor(week) | id)."
        )
    if family != "gaussian" and reml:
        raise ShrinkageError(
            f"A {family} model has no REML: it is fitted by maximum likelihood. Leave out --reml."
        )
    if family != "gaussian" and interval == "prediction":
        raise ShrinkageError(f"A new {family} response has no normal interval. Use --interval confidence.")


def parse_at(pairs: list[str]) -> dict[str, list[str]]:
    held: dict[str, list[str]] = {}
    for pair in pairs:
        name, sign, value = pair.partition("=")
        if not sign:
            raise ShrinkageError(f"Write --at as COLUMN=VALUE, such as age=40, not {pair!r}.")
        held.setdefault(name.strip(), []).append(value.strip())
    return held


def parse_contrasts(given: list[str]) -> str | dict[str, str] | None:
    if len(given) == 1 and "=" not in given[0]:
        return given[0].strip()
    pairs = [[side.strip() for side in pair.split("=", 1)] for pair in given]
    if any(len(pair) == 1 for pair in pairs) or len({pair[0] for pair in pairs}) < len(pairs):
        raise ShrinkageError(
            "Give --contrasts one kind for all factors, or once for each, as in arm=placebo."
        )
    return {pair[0]: pair[1] for pair in pairs} or None
