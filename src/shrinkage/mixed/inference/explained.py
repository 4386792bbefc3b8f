"""Shares of the variance: intraclass correlations and Nakagawa's R2."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.records import remembered
from shrinkage.engine.families.gaussian import Gaussian
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.mixed.record import FitRecord

ALL = "All groups"


class Variances(NamedTuple):
    """On the link scale, averaged over the rows by their weights and trials."""

    fixed: float
    groups: dict[str, float]
    residual: float

    @property
    def total(self) -> float:
        return self.fixed + sum(self.groups.values()) + self.residual


def icc(record: FitRecord) -> pd.DataFrame:
    parts = variance_parts(record)
    rows = list(parts.groups.items())
    if len(rows) != 1:
        rows.append((ALL, sum(parts.groups.values())))
    names, values = zip(*rows, strict=True)
    variance = pd.Series(values, pd.Index(names, name="group"), float)
    adjusted = variance / (sum(parts.groups.values()) + parts.residual)
    return pd.DataFrame({"icc": adjusted, "unadjusted": variance / parts.total, "variance": variance})


def r2(record: FitRecord) -> pd.Series:
    parts = variance_parts(record)
    shares = {"marginal": parts.fixed / parts.total, "conditional": 1 - parts.residual / parts.total}
    return pd.Series(shares, name="r2")


@remembered
def variance_parts(record: FitRecord) -> Variances:
    design, family, compressed = record.design, record.family, record.structure.compressed
    columns = record.structure.frame.design
    if isinstance(family, Gaussian) and (correlated := family.correlated):  # every row counts alike
        ratios = correlated.row_variances / correlated.variances[0]
        family = replace(family, weights=family.weights * ratios).with_sigma(
            family.sigma * ratios.mean() ** 0.5
        )
    if isinstance(record.fit, GeneralisedFit) and record.fit.escape:  # whose rows' predictors are infinite
        family = replace(family, weights=np.where(record.fit.escape.rows, 0, family.weights))
    # What multiplies the frame's rows, and what that makes of a column of ones.
    root = 1.0 if compressed else np.sqrt(family.sizes)
    constant = compressed.dense[0] if compressed else np.sqrt(family.sizes)
    total, count = float(constant @ constant), design.observations if compressed else family.sample_size
    fixed = (record.fitted.coefficients[0] @ columns.x) * root
    fixed -= constant * (fixed @ constant / total)
    groups, residual = {}, family.latent_variance()
    for place, given in zip(design.place, columns.z, strict=True):
        # In the conditioned basis, where a slope on calendar years cancels no digits.
        term, span = design.terms[place], design.layout.terms[place]
        z = term.basis @ (given * root * np.sqrt(term.spreads()))
        variance = float((record.fitted.covariance[0, span.columns, span.columns] * (z @ z.T)).sum()) / total
        if family.row_effects_are_noise and term.grouped and term.levels == design.observations:
            residual += variance
        else:
            groups[term.name] = variance
    return Variances(float(fixed @ fixed / total * count / (count - 1)), groups, residual)
