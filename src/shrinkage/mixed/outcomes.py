"""A generalised model's response: what it may be, and when it leaves an estimate infinite."""

import numpy as np

from shrinkage.engine.arrays import Floats, Mask
from shrinkage.engine.family import Binomial, Family, Poisson
from shrinkage.engine.fitted import Fitted
from shrinkage.engine.generalised import GeneralisedProblem
from shrinkage.errors import ShrinkageError, counted, listing, named_rows
from shrinkage.mixed.structure import Structure

FAMILIES = ("binomial", "poisson")
RUNAWAY_VARIANCE = 50.0
ROUNDED = 6e-4  # a proportion written to three decimals still names its count


def to_family(name: str, structure: Structure) -> Family:
    response, weights = structure.response, structure.frame.weights
    ones = np.ones(response.shape[-1])
    if name == "poisson":
        if response.ndim > 1:
            raise ShrinkageError("cbind(successes, failures) is for family='binomial'.")
        return Poisson(checked_counts(structure, response), ones if weights is None else weights)
    if response.ndim > 1:
        successes, failures = (checked_counts(structure, side) for side in response)
        return Binomial(successes, successes + failures, ones if weights is None else weights)
    if weights is not None and (weights == np.round(weights)).all():  # they are the trials, as in lme4
        successes = np.round(response * weights)
        wrong = (response < 0) | (response > 1) | (np.abs(successes / weights - response) > ROUNDED)
        _refuse(structure, wrong, response, "a proportion of a whole number of successes in `weights` trials")
        return Binomial(successes, weights, ones)
    wanted = "0 or 1; for counts use cbind(successes, failures), or proportions with the trials as weights"
    _refuse(structure, (response != 0) & (response != 1), response, wanted)
    return Binomial(response, ones, ones if weights is None else weights)


def checked_counts(structure: Structure, values: Floats, most: Floats | float = np.inf) -> Floats:
    counts = np.round(values)
    wrong = (np.abs(values - counts) > 1e-7) | (counts < 0) | (counts > most)
    _refuse(structure, wrong, values, "whole counts from zero up, with no more successes than trials")
    return counts


def _refuse(structure: Structure, wrong: Mask, values: Floats, wanted: str) -> None:
    if wrong.any():
        raise ShrinkageError(
            f"The response {structure.formula.response!r} has {values[wrong][0]:g} in "
            f"{named_rows(structure.frame.index[wrong])}. It must be {wanted}."
        )


def separation(structure: Structure, problem: GeneralisedProblem) -> str | None:
    """A sentence that names what predicts the response perfectly, if anything does."""
    extreme, name = problem.family.extreme(), structure.formula.response
    if extreme[0] and (extreme == extreme[0]).all():
        value = "a success" if extreme[0] > 0 else "zero"
        return f"The response {name!r} is {value} in every row, so there is nothing to model."
    if (escape := problem.regression.escape) is not None:
        moved = np.abs(escape @ problem.design.x)
        shares = np.abs(escape @ problem.design.x_basis) * structure.frame.design.x.std(1)
        columns = np.array(structure.frame.coding.columns)[shares > 1e-4 * shares.max()].tolist()
        rows = counted(int((moved > 1e-4 * moved.max()).sum()), "row")
        return (
            f"Separation: {listing(columns)} can predict {name!r} perfectly in {rows}, so the estimate is "
            "infinite. Drop the term, merge its levels, or make it a grouping factor."
        )
    for term, codes in zip(problem.design.layout.terms, problem.design.codes, strict=True):
        pure = np.abs(np.bincount(codes, extreme)) == np.bincount(codes)
        if pure.all() and term.columns.start not in problem.penalty.pinned:
            group = structure.name_variance(term.columns.start)
            return (
                f"Separation: {name!r} never varies within a level of {group!r}, so that factor's variance "
                "has no finite estimate. Remove it, or give it a Fixed or InverseGamma prior."
            )
    return None


def check_finite(structure: Structure, fitted: Fitted) -> None:
    """Group effects can separate the outcomes together, which shows only as the estimates run off."""
    variances = fitted.covariance[0].diagonal()
    if (
        variances.max() > RUNAWAY_VARIANCE
        and np.abs(fitted.coefficients[0] @ structure.frame.design.x).mean() > 15
    ):
        raise ShrinkageError(
            f"Separation: the effects of {structure.name_variance(int(variances.argmax()))!r} predict "
            f"{structure.formula.response!r} all but perfectly, so the estimates run off. Use fewer random "
            "terms, or an InverseGamma prior."
        )
