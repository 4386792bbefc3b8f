"""Wald tests of whole terms: Types II and III."""

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.coefficients import coefficient_root
from shrinkage.engine.model.conditioning import cross_product_root
from shrinkage.formula import Effect, fixed_effects, indicator_columns
from shrinkage.mixed.inference.joint import joint_columns, joint_test
from shrinkage.mixed.inference.small_sample import SmallSample
from shrinkage.mixed.record import FitRecord

VAST = 1e7
TYPES = {"2": 2, "II": 2, "3": 3, "III": 3}


@one_thread()
@progress("Testing")
def anova(record: FitRecord, kind: int | str, method: str | None = None) -> pd.DataFrame:
    if str(kind).upper() not in TYPES:
        raise ShrinkageError(f"type must be 2 or 3, not {kind!r}.")
    kept, linear, errors = record.design.x_kept, record.linear, SmallSample(record, method)
    effects = [
        e._replace(columns=e.columns[kept[e.columns]]) for e in fixed_effects(record.structure.frame.coding)
    ]
    if linear and (TYPES[str(kind).upper()] == 2 or len(effects) == 1):
        hypotheses = _type_two(record, effects)
    else:
        hypotheses = (_type_three if TYPES[str(kind).upper()] == 3 else _type_two_wald)(record, effects)
    table = pd.DataFrame(
        np.reshape([joint_test(record, _finite(record, rows), errors) for rows in hypotheses], (-1, 4)),
        pd.Index([effect.label for effect in effects], name="term"),
        joint_columns(record),
    )
    return table.astype({"df": int})


def _containing(effect: Effect, effects: list[Effect], any_covariates: bool = False) -> Integers:
    """The columns of the terms that hold this one. For SAS and lmerTest, f is not in f:x, but x is."""
    columns = [
        other.columns
        for other in effects
        if effect.variables < other.variables and (any_covariates or effect.covariates == other.covariates)
    ]
    return np.concatenate([np.zeros(0, np.intp), *columns])


def _rows(record: FitRecord, own: Integers, above: Integers, shares: Floats) -> Floats:
    """A row for each of a term's coefficients, with `shares` of those of the terms above it."""
    rows = np.zeros((len(own), len(record.design.x_kept)))
    rows[np.arange(len(own)), own] = 1
    rows[:, above] = shares
    return rows


def _type_three(record: FitRecord, effects: list[Effect]) -> list[Floats]:
    """Estimable functions that, with a parameter for every cell, are orthogonal to the containing terms'.

    Where no cell is empty, that compares unweighted means, whichever level is the baseline.
    """
    structure, design = record.structure, record.design
    functions = indicator_columns(structure.frame.coding)
    if (aliased := ~design.x_kept).any():
        functions = functions + design.aliases.T @ functions[aliased]
    hypotheses = []
    for effect in effects:
        above = _containing(effect, effects)
        shares = np.asarray(np.linalg.lstsq(functions[above].T, functions[effect.columns].T)[0].T, np.float64)
        hypotheses.append(_rows(record, effect.columns, above, -shares))
    return hypotheses


def _type_two(record: FitRecord, effects: list[Effect]) -> list[Floats]:
    """Each term after all that do not contain it, in the unweighted design, as in lmerTest."""
    kept = record.design.x_kept
    root, hypotheses = cross_product_root(record.structure.frame.design.x), []
    for effect in effects:
        own, above = effect.columns, _containing(effect, effects)
        rows = _rows(record, own, above, np.zeros(1))
        if len(above) or len(effects) == 1:
            last = np.concatenate([own, above])
            if len(last) > 1 and record.structure.weighted_away:
                remedy = "Use type=3, or fit in memory." if len(above) else "Use fixef(), or fit in memory."
                record.structure.require_rows("With weights, this test", remedy)
            before = np.setdiff1d(np.flatnonzero(kept), last)
            triangle = np.asarray(np.linalg.qr(root[:, [*before, *last]], mode="r"))
            block = triangle[len(before) : len(before) + len(own), len(before) :]
            rows[:, last] = block / block.diagonal()[:, None]
        hypotheses.append(rows)
    return hypotheses


def _type_two_wald(record: FitRecord, effects: list[Effect]) -> list[Floats]:
    """The part of each term's estimate that is uncorrelated with the containing terms', as in car."""
    hypotheses, root = [], coefficient_root(record.fit)
    for effect in effects:
        own, above = effect.columns, _containing(effect, effects, any_covariates=True)
        if escape := record.fit.escape:  # as if the infinite directions had a vast variance
            root = np.vstack([coefficient_root(record.fit), VAST * escape.directions])
        axes, triangle = np.linalg.qr(root[:, above])
        shares = np.linalg.solve(triangle, axes.T @ root[:, own]).T
        hypotheses.append(_rows(record, own, above, -shares))
    return hypotheses


def _finite(record: FitRecord, hypothesis: Floats) -> Floats:
    return record.fit.escape.finite_part(hypothesis) if record.fit.escape else hypothesis
