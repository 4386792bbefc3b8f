"""The calls that name a covariance, such as ar1(0 + week | id), in a formula or for the residual."""

from typing import Literal, NamedTuple

from shrinkage.core.errors import ShrinkageError
from shrinkage.formula.expressions.functions import is_flag
from shrinkage.formula.syntax import Node


class NamedCovariance(NamedTuple):
    kind: Literal["us", "diag", "cs", "ar1"]
    homogeneous: bool = False


FREE = NamedCovariance("us")
UNCORRELATED = NamedCovariance("diag")

# lme4's names with its defaults, then glmmTMB's names for the other choice.
_OPEN = {"diag": UNCORRELATED, "cs": NamedCovariance("cs"), "ar1": NamedCovariance("ar1", True)}
_SETTLED = {
    "us": FREE,
    "homdiag": NamedCovariance("diag", True),
    "homcs": NamedCovariance("cs", True),
    "hetar1": NamedCovariance("ar1"),
}
COVARIANCES = (*_OPEN, *_SETTLED)


def bar_and_covariance(term: Node) -> tuple[Node, NamedCovariance]:
    """A random term's bar, and the covariance of its effects."""
    if term.kind != "call":
        return term, FREE if term.value[0] == "|" else UNCORRELATED
    bar, homogeneous = covariance_arguments(term, term.value in _OPEN)
    if not bar.is_chain("|"):
        raise ShrinkageError(
            f"{term.label!r} needs a single bar, as in {term.value}(0 + factor(week) | id). "
            "For the covariance of the residuals, give residual= instead."
        )
    covariance = (_OPEN | _SETTLED)[term.value]
    return bar, covariance if homogeneous is None else covariance._replace(homogeneous=homogeneous)


def covariance_arguments(call: Node, takes_hom: bool) -> tuple[Node, bool | None]:
    """What such a call holds, and its `hom` if that is given."""
    if call.keywords == (None,):
        return call.args[0].unwrapped(), None
    if not takes_hom:
        raise ShrinkageError(f"{call.label!r} has the wrong arguments: {call.value}() takes no option here.")
    flag = call.args[-1]
    if call.keywords != (None, "hom") or not (is_flag(flag) or flag.code in ("TRUE", "FALSE")):
        raise ShrinkageError(
            f"{call.label!r} has the wrong arguments. The only option of {call.value}() is hom = TRUE, "
            "for one variance, or hom = FALSE, for one each."
        )
    return call.args[0].unwrapped(), flag.code in ("T", "TRUE")
