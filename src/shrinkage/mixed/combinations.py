"""Sums of a fit's effects with their uncertainty, for the parts of the library that are built on `lmer`."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.sparse import ModelColumns
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.posterior import Posterior, posterior, posterior_with_noise
from shrinkage.engine.model.combinations import Combinations, DenseCombinations, TermRows
from shrinkage.engine.objectives.linear import LinearProblem
from shrinkage.engine.solve.conditional import MOST_CELLS
from shrinkage.mixed.fit import MixedFit
from shrinkage.mixed.inference.axes import Axis
from shrinkage.mixed.inference.level_evidence import LevelEvidence, level_evidence
from shrinkage.mixed.inference.normal_errors import CombinationUncertainty
from shrinkage.mixed.inference.refits import linear_model
from shrinkage.mixed.inference.shapes import MOST_LEVERAGE, ShapedEffects, ShapeEvidence, shaped_effects
from shrinkage.mixed.record import linear_predictor
from shrinkage.populations.flexible.population import FEWEST_UNITS

ROUNDING = 1e-13  # of a mean's variance: all that is left of a difference's where the means are alike


def effect_sums(
    fit: MixedFit, labels: pd.Index, signs: Mapping[str, float | Floats], fixed: Floats | None = None
) -> CombinationUncertainty:
    """For each label, a signed sum of its intercepts in several grouping factors, plus `fixed` @ b.

    A label that a factor never saw has effect zero there, with that factor's variance. `fixed` is one
    vector for all labels, or has a column for each.
    """
    structure, parts = fit._record.structure, []
    for name, sign in signs.items():
        group = structure.find_group(name)
        grouping = structure.groupings[group]
        z = np.zeros((len(grouping.columns), len(labels)))
        z[structure.find_column(group, None)[1]] = sign
        parts.append(TermRows(group, grouping.levels.get_indexer(labels).astype(np.int32), z))
    x = np.zeros(len(structure.frame.coding.columns)) if fixed is None else fixed
    x = x[:, None].repeat(len(labels), 1) if x.ndim == 1 else x
    return CombinationUncertainty(fit._record, Combinations(x, parts))


def intercept_variance(fit: MixedFit, name: str) -> float:
    """Of a grouping factor that has no other effect."""
    record, group = fit._record, fit._record.structure.find_group(name)
    return float(record.design.covariance(record.fitted.covariance, group)[0, 0, 0])


class WeightedSums(NamedTuple):
    """Of many combinations, one for each row of `weights`."""

    rows: Combinations
    weights: Floats


class Residuals(NamedTuple):
    """Each row's departure from what the model and the neighbouring rows predict."""

    values: Floats
    variances: Floats  # that they would have if the effects were known
    left: Floats  # the share of that which estimating the effects leaves


class NoisyUncertainty(CombinationUncertainty):
    """For effects with a few rows each, whose intervals the usual prior makes too short."""

    @property
    def around(self) -> Posterior:
        return posterior_with_noise(self.record.fit)


class LinearEffects:
    """The effects of an `lmer` fit. Errors take its variances as known, but for `mean_squared_error`."""

    def __init__(self, fit: MixedFit) -> None:
        self._record, self._structure, self._design = fit._record, fit._record.structure, fit._record.design
        self._unit = float(fit._record.fitted.residual_variance[0]) / self._design.residual.scale

    def levels(self, name: str) -> pd.Index:
        return self._structure.groupings[self._structure.find_group(name)].levels

    def codes(self, name: str) -> Integers:
        """Each row's level."""
        return self._structure.frame.design.codes[self._structure.find_group(name)]

    def sums(
        self, fixed: ModelColumns, codes: Mapping[str, Integers], weights: Mapping[str, Floats] | None = None
    ) -> Combinations:
        """`fixed` (p, count) @ b, plus a level's effect in some one-column terms. -1 is a new level."""
        parts = []
        for name, own in codes.items():
            z = np.ones(len(own)) if weights is None else weights[name]
            parts.append(TermRows(self._structure.find_group(name), own.astype(np.int32), z[None]))
        return Combinations(fixed, parts)

    def rows(self, groups: Collection[str] | None = None) -> Combinations:
        """Each row's fitted value, with the effects of all the groups or of some."""
        design = self._structure.frame.design
        whole = self._structure.combinations(design, list(range(len(design.z))))
        if groups is None:
            return whole
        kept = {self._structure.find_group(name) for name in groups}
        return Combinations(whole.x, [part for part in whole.parts if part.term in kept])

    def related(self, name: str, weights: Floats) -> tuple[Floats, float]:
        """In units of a term's variance: each level's prior variance, and that of their weighted sum."""
        if (relationship := self._structure.relationships.get(name)) is None:
            return np.ones(len(weights)), float(weights @ weights)
        return relationship.variances, float((relationship.colour(weights[None], transposed=True) ** 2).sum())

    def values(self, wanted: Combinations) -> Floats:
        return self._record.value_of(wanted)

    def uncertainty(self, wanted: Combinations) -> CombinationUncertainty:
        return NoisyUncertainty(self._record, wanted)

    def shaped(self, name: str, levels: Integers) -> ShapedEffects | None:
        """Some independent levels' effects, if clearly not normal, with only the error of their own mean."""
        record, group = self._record, self._structure.find_group(name)
        parts: Iterable[Any] = level_evidence(record, Axis(group, 0))
        own = LevelEvidence._make(part[levels] if np.ndim(part) else part for part in parts)
        if not (own.variance and own.weight.all()):
            return None
        noise = 1 / np.median(own.weight)
        own = own._replace(shared=np.full(len(levels), noise / len(levels)))
        if np.sum(own.leverage < MOST_LEVERAGE) < FEWEST_UNITS:
            return None
        normal = self.uncertainty(self._structure.level_effects(group, 0)[levels])
        found = ShapeEvidence(own, float(np.sqrt(own.variance + noise)), centred=False)
        return shaped_effects(record, Axis(group, 0), normal, only_clear=True, found=found)

    def mean_squared_error(self, wanted: Combinations, shared: WeightedSums) -> Floats:
        """Of each combination plus one sum, with the uncertainty in the variances."""
        return posterior_with_noise(self._record.fit).mean_squared_error(wanted, shared=self._totals(shared))

    @one_thread()
    def variances(self, wanted: Combinations) -> Floats:
        return (
            self._unit * posterior(self._record.fit).at_estimate.variance(self._design.translate(wanted))[0]
        )

    @one_thread()
    def covariances(self, sums: WeightedSums, wanted: Combinations) -> tuple[Floats, Floats]:
        """Each sum's variance, and its covariance with each combination."""
        effects = posterior(self._record.fit).at_estimate
        own, across = effects.covariances(self._totals(sums), self._design.translate(wanted))
        return self._unit * own[0], self._unit * across[0]

    @one_thread()
    def difference_variance(self, wanted: Combinations) -> float:
        """The mean over all pairs of the combinations."""
        count, variance = len(wanted), self.variances(wanted).mean()
        mean = self._totals(WeightedSums(wanted, np.full((1, count), 1 / count)))
        spread = variance - self._unit * posterior(self._record.fit).at_estimate.covariances(mean)[0][0, 0]
        return float(2 * spread * count / (count - 1)) if spread > ROUNDING * variance else 0.0

    @one_thread()
    def wald_statistic(self) -> float:
        """For all levels of the flat term being alike: the rise in the sum of squares, over the variance."""
        record, response = self._record, self._structure.response
        point = record.parameters.relative(record.fitted.point)
        centred, constant = response - response.mean(), np.full(len(response), response.std())
        problem = LinearProblem(linear_model(record), np.array([centred, constant, centred + constant]))
        within = problem.objective().solution(point, np.arange(1)).r2[0]
        point.values[:, record.parameters.flat] = 0
        own, level, both = (problem.objective().solution(point, np.array([at])).r2[0] for at in range(3))
        # What the common level explains follows from its cross-product with the response.
        return float(own - (both - own - level) ** 2 / (4 * level) - within) / self._unit

    def row_variances(self, given_neighbours: bool = False) -> Floats:
        """Of each row's residual: as a whole, or the part that the other rows' residuals do not predict."""
        variances = self._unit * self._design.residual.colour(np.ones(self._design.rows)) ** 2
        if (covariance := self._record.residual_covariance) is None:
            return variances
        if not given_neighbours:
            return variances * covariance.row_variances
        own = covariance.first == covariance.second
        precision = np.bincount(covariance.first[own], covariance.values[own])
        return variances / precision[covariance.structure.cells]

    @one_thread()
    def residuals(self) -> Residuals:
        design, covariance = self._design, self._record.residual_covariance
        values = self._structure.response - linear_predictor(self._record)
        effects, rows = posterior(self._record.fit).at_estimate, design.translate(self.rows())
        if covariance is None or not len(covariance.correlations):
            variances = self.row_variances()
            of_effects = (
                effects.conditional.row_variances(design.terms)
                / design.residual.whiten(np.ones(design.rows)) ** 2
            )
            errors = of_effects + effects.variance_through_fixed(rows)[0]
            return Residuals(values, variances, 1 - self._unit * errors / variances)
        # Each row of the precision, over its diagonal entry, takes a row less what the others predict of it.
        found, step = np.empty((3, design.rows)), max(1, MOST_CELLS // (design.rows + design.layout.size))
        for start in range(0, design.rows, step):
            units = design.residual.whiten(np.eye(min(step, design.rows - start), design.rows, start))
            precision = design.residual.whiten(
                covariance.in_rows(covariance.times(covariance.in_cells(units)))
            )
            own = precision.diagonal(start)
            errors = effects.covariances(DenseCombinations.summing(rows, precision, design.layout))[0][0]
            found[:, start : start + step] = precision @ values / own, self._unit / own, 1 - errors / own
        return Residuals(*found)

    def _totals(self, sums: WeightedSums) -> DenseCombinations:
        return DenseCombinations.summing(self._design.translate(sums.rows), sums.weights, self._design.layout)
