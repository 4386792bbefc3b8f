"""Confidence intervals for every parameter of a fit."""

from concurrent.futures import Executor

import numpy as np
import pandas as pd
from scipy.special import ndtri

from shrinkage.core.arguments import Seed, generator, tail_area, whole_number
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.core.parallel import run_each
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.profile import profile_limits
from shrinkage.mixed.inference.components import component_values
from shrinkage.mixed.inference.contrasts import coefficients, fixef, reported_coefficients
from shrinkage.mixed.inference.parts import fitted_parts, part_values
from shrinkage.mixed.inference.refits import batch_size
from shrinkage.mixed.inference.simulation import replicate_fits, with_copies_apart
from shrinkage.mixed.record import FitRecord

MOST_PIECES = 64


def confint(
    record: FitRecord, method: str, level: float, replicates: int, rng: Seed, executor: Executor | None
) -> pd.DataFrame:
    tail, method = tail_area(level), str(method).lower()
    if method == "wald":
        return fixef(record, level)[["estimate", "lower", "upper"]].rename_axis("parameter")
    estimates = component_values(record.fit)
    others = part_values(record.outcome, record.fit)
    names = pd.Index([*estimates, *record.structure.fixed_columns, *others], name="parameter")
    values = np.concatenate([*estimates.values(), coefficients(record), *others.values()])
    table = pd.DataFrame({"estimate": values}, names)
    if method == "profile":
        record.structure.require_data("A profile")
        rise = ndtri(tail) ** 2
        parts = fitted_parts(record.outcome, record.fit)
        with progress("Profiling"):
            limits = np.vstack([_profile(record, rise), *(part.profile(rise) for part in parts)])
    elif method in ("bootstrap", "boot"):
        record.structure.require_rows("The bootstrap", "Use method='profile'.")
        values = _bootstrap(record, whole_number(replicates, "replicates", 2), generator(rng), executor)
        # A correlation is undefined in a replicate where either variance is zero.
        between = "nearest" if np.isinf(values).any() else "linear"
        limits = pd.DataFrame(values).quantile([tail, 1 - tail], interpolation=between).to_numpy().T
        table.attrs["replicates"] = len(values)
    else:
        raise ShrinkageError(f"method must be 'profile', 'bootstrap' or 'wald', not {method!r}.")
    limits = np.array(limits)
    limits[len(estimates) + np.flatnonzero(~np.isfinite(coefficients(record)))] = np.nan
    return table.assign(lower=limits[:, 0], upper=limits[:, 1])


def _profile(record: FitRecord, rise: float) -> Floats:
    structure = record.structure
    if structure.plan.approximate:
        raise ShrinkageError(
            "This fit is approximate, so its criterion cannot be profiled. Use method='wald'."
        )
    return profile_limits(record.fit, rise, structure.reported, structure.less_offset(structure.response))


@one_thread()  # also for an executor's threads, which cannot set it themselves
def _bootstrap(
    record: FitRecord, replicates: int, rng: np.random.Generator, executor: Executor | None
) -> Floats:
    record = with_copies_apart(record)
    # The pieces and their seeds depend on the model alone, so any number of workers gives one result.
    size = max(min(batch_size(record), 500), -(-replicates // MOST_PIECES))
    counts = [min(size, replicates - start) for start in range(0, replicates, size)]
    pieces = [(record, count, seed) for count, seed in zip(counts, rng.spawn(len(counts)), strict=True)]
    parts: list[Floats] = []
    with progress("Bootstrap", replicates) as advance:
        for count, part in zip(counts, run_each(_replicates, pieces, executor), strict=True):
            parts += part
            advance(count)
    if (failed := replicates - sum(map(len, parts))) > replicates / 20:
        raise ShrinkageError(
            f"{counted(failed, 'replicate')} of {replicates:,} had no estimate, as under separation, so the "
            "rest would mislead. Use method='profile'."
        )
    return np.concatenate(parts)


@one_thread()
def _replicates(record: FitRecord, count: int, rng: np.random.Generator) -> list[Floats]:
    """The parameters of each replicate that has an optimum, a batch at a time."""
    parts = []
    for fit in replicate_fits(record, count, rng):
        columns = [*component_values(fit).values(), *reported_coefficients(record.structure, fit).T]
        columns += part_values(record.outcome, fit).values()
        parts.append(np.column_stack(columns)[fit.fitted.converged])
    return parts
