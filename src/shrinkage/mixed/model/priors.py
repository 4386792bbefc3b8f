"""Priors as users name them -> the engine's, by place and on its scale."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.engine.model.priors import Fixed, Flat, InverseGamma, Prior, VariancePriors
from shrinkage.mixed.model.structure import Structure

Priors = Mapping[Any, Prior] | Literal["weak"] | None


def variance_priors(priors: Priors, structure: Structure) -> VariancePriors:
    if priors is None:
        return VariancePriors()
    design = structure.design
    if _is_weak(priors):
        if not structure.groupings:
            return VariancePriors()
        return VariancePriors(dict.fromkeys(design.layout.places[design.idle :].tolist(), "weak"))
    if not isinstance(priors, Mapping):
        raise ShrinkageError(
            f"priors must be 'weak' or a dict such as {{'g': InverseGamma(3, 1)}}, not {priors!r}."
        )
    terms: list[tuple[int, Prior]] = []
    residual = []
    for key, prior in priors.items():
        if str(key).lower() == "residual" and all(key != grouping.name for grouping in structure.groupings):
            if design.residual_structure and design.residual_structure.ratios:
                raise ShrinkageError("The residual has several variances, so it takes no prior. Remove it.")
            residual.append(_rescaled(key, prior, 1 / design.residual.scale, may_be_zero=False))
        elif _is_weak(prior) and not isinstance(key, tuple):
            columns = design.layout.terms[design.place[structure.find_group(key)]].columns
            terms += [(place, "weak") for place in np.unique(design.layout.places[columns]).tolist()]
        else:
            place, ratio = _variance(key, structure)
            unscaled = _is_weak(prior) or isinstance(prior, Flat)
            terms.append((place, prior if unscaled else _rescaled(key, prior, ratio, may_be_zero=True)))
    if len(dict(terms)) < len(terms) or len(residual) > 1:
        raise ShrinkageError(f"Two of the priors {listing(priors)} are on the same variance. Keep one.")
    return VariancePriors(dict(terms), *residual)


def _is_weak(prior: object) -> bool:
    return isinstance(prior, str) and prior == "weak"


def _rescaled(key: Any, prior: object, ratio: float, may_be_zero: bool) -> InverseGamma | Fixed:
    if isinstance(prior, InverseGamma):
        return InverseGamma(float(prior.shape), prior.scale * ratio)
    if isinstance(prior, Fixed) and (may_be_zero or prior.variance > 0):
        return Fixed(prior.variance * ratio)
    raise ShrinkageError(
        f"The prior for {key!r} cannot be {prior!r}. Use InverseGamma(shape, scale), Fixed(variance) "
        "or, for a grouping factor, 'weak'; the residual variance must be above zero."
    )


def _variance(key: Any, structure: Structure) -> tuple[int, float]:
    """The place of the variance that a key names, and its ratio to the user's variance."""
    name, term = key if isinstance(key, tuple) and len(key) == 2 else (key, None)
    group = structure.find_group(name)
    grouping = structure.groupings[group]
    if term is None and len(grouping.blocks) > 1:
        raise ShrinkageError(
            f"{grouping.name!r} has several variances. Say which the prior is for, as in "
            f"{(grouping.name, grouping.columns[-1])!r}."
        )
    if term is None and grouping.patterns and (pattern := grouping.patterns[0]):
        if not pattern.homogeneous:
            raise ShrinkageError(
                f"{grouping.name!r} has several variances, so it takes only the prior 'weak'. With "
                "hom = TRUE it has one, which takes any."
            )
        return structure.design.variance_of(group, 0)
    _, column = structure.find_column(group, term)
    width = next(
        k for k, stop in zip(grouping.blocks, accumulate(grouping.blocks), strict=True) if column < stop
    )
    if width > 1:
        raise ShrinkageError(
            f"The effects of {grouping.name!r} are correlated, so they take only the prior 'weak'. "
            "Write the term with || to give each variance its own."
        )
    return structure.design.variance_of(group, column)
