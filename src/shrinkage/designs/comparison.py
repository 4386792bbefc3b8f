"""What shrinking would gain in a design, by simulation: Figure 1 of Bao and Booth (2021)."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed, generator, whole_number
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.memory import require
from shrinkage.core.progress import progress

BATCH_CELLS = 1_000_000


def compare_estimators(
    design: Any,
    rho: Any = (1, 5, 20),
    delta: Any = (0, 2, 5, 10, 100),
    *,
    residual_variance: float = 10.0,
    data_sets: int = 100,
    treatment: Any = "treatment",
    block: Any = "block",
    replicate: Any = None,
    rng: Seed = None,
) -> pd.DataFrame:
    """Simulate trials on a design, and compare the errors of the EBLUP and the GLS estimate.

    Parameters
    ----------
    design : table
        A row per plot, such as a field book from `rcbd` or `bibd`.
    rho : number or list
        The blocks' variance over the residual variance.
    delta : number or list
        The range of the true means, which are equally spaced in the order of the treatments' labels.
    residual_variance : float
        The variance of one plot's error.
    data_sets : int
        For each pair of `rho` and `delta`.
    treatment, block, replicate : column
        As in `trial`.
    rng : int or Generator, optional

    Returns
    -------
    DataFrame
        rho, delta; msep_eblup and msep_gls, the mean squared distances to the vector of true means;
        their ratio, and its Monte Carlo error ratio_se. In complete blocks, GLS gives the raw means.
    """
    # Imported here, so that planning a design does not wait for the engine.
    from shrinkage.trials.estimators import Estimators
    from shrinkage.trials.plots import Plots, read_plots

    rng, data_sets = generator(rng), whole_number(data_sets, "data_sets", 2)
    grid = np.meshgrid(_amounts(rho, "rho"), _amounts(delta, "delta"), indexing="ij")
    rhos, deltas = (axis.ravel() for axis in grid)
    variance = _amounts(residual_variance, "residual_variance")
    if len(variance) > 1 or not variance[0]:
        raise ShrinkageError(f"residual_variance must be one number above zero, not {residual_variance!r}.")
    replicate = None if replicate is False else replicate
    layout = Plots.read(read_plots(design, treatment, block, replicate), treatment, block, replicate)
    layout.check_comparable()
    total, plots = len(rhos) * data_sets, len(layout.block)
    require(48.0 * total, f"Simulating {total:,} trials", "Use fewer data_sets.")

    estimators, errors = Estimators(layout, rng.standard_normal(plots)), np.empty((2, total))
    step = max(1, BATCH_CELLS // plots)
    with progress("Simulating trials", total) as advance:
        for start in range(0, total, step):
            cell = np.arange(start, min(start + step, total)) // data_sets
            means = deltas[cell, None] * np.linspace(-0.5, 0.5, len(layout.labels))
            blocks = np.sqrt(rhos[cell, None]) * rng.standard_normal((len(cell), layout.blocks))
            noise = blocks[:, layout.block] + rng.standard_normal((len(cell), plots))
            y = (means[:, layout.treatment] + np.sqrt(variance) * noise).T
            estimates = np.array([estimators.eblup(y), estimators.gls(y)])
            errors[:, start : start + step] = ((estimates - means) ** 2).sum(2)
            advance(len(cell))

    eblup, gls = errors.reshape(2, -1, data_sets)
    ratio = eblup.mean(1) / gls.mean(1)
    ratio_se = (eblup - ratio[:, None] * gls).std(1, ddof=1) / (np.sqrt(data_sets) * gls.mean(1))
    found = {"msep_eblup": eblup.mean(1), "msep_gls": gls.mean(1), "ratio": ratio, "ratio_se": ratio_se}
    return pd.DataFrame({"rho": rhos, "delta": deltas, **found})


def _amounts(given: Any, name: str) -> Floats:
    try:
        values = np.array(given, np.float64, ndmin=1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim > 1 or not len(values) or not (np.isfinite(values) & (values >= 0)).all():
        raise ShrinkageError(f"{name} must be a number from zero up, or a list of them, not {given!r}.")
    return values
