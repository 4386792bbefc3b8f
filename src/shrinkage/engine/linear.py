"""Fit a linear mixed model to a batch of responses on one design."""

from dataclasses import dataclass

import numpy as np

from shrinkage.engine.arrays import Floats, Integers, Mask
from shrinkage.engine.covariance import Covariances
from shrinkage.engine.design import ConditionedDesign
from shrinkage.engine.newton import Optimum, minimise
from shrinkage.engine.objective import GaussianObjective
from shrinkage.engine.penalty import Penalty
from shrinkage.engine.reduction import Reduction
from shrinkage.engine.starts import level_sizes, moment_estimates, restarts, second_starts


@dataclass(frozen=True)
class LinearEstimates:
    """One fit per response. Effects and covariances are in the design's basis; the rest in the caller's."""

    point: Covariances  # as the objective holds it
    converged: Mask
    steps: Integers
    criterion: Floats
    residual_variance: Floats  # of a row of weight one
    coefficients: Floats  # (B, p); zero for an aliased column
    coefficient_covariance: Floats
    covariance: Floats  # (B, K, K), absolute
    effects: Floats


class LinearModel:
    def __init__(self, design: ConditionedDesign, reml: bool, penalty: Penalty) -> None:
        self.design, self.reml, self.penalty = design, reml, penalty
        self.reduction = Reduction(design.layout, design.solver, design.codes, design.z, design.x)
        self.sizes = level_sizes(self.reduction)

    def problem(self, responses: Floats) -> "LinearProblem":
        return LinearProblem(self, responses)


class LinearProblem:
    """A model with responses (B, rows), which are replaced by their least-squares residuals."""

    def __init__(self, model: LinearModel, responses: Floats) -> None:
        self.model, design = model, model.design
        left = design.weighted(responses)
        self.size = np.sqrt(np.einsum("bn,bn->b", left, left))
        self.least_squares = left @ design.x.T
        left = left - self.least_squares @ design.x
        self.spread = np.sqrt(np.einsum("bn,bn->b", left, left))
        if (self.spread < 1e-4 * self.size).any():  # X is orthonormal only to rounding, so go once more
            again = left @ design.x.T
            self.least_squares += again
            left -= again @ design.x
            self.spread = np.sqrt(np.einsum("bn,bn->b", left, left))
        self.products = model.reduction.products(left)
        self.objective = GaussianObjective(self.products, model.reml, model.penalty, design.effort)
        with np.errstate(all="ignore"):
            self.moments = moment_estimates(model.reduction, model.sizes, self.products, left)

    def search(self) -> Optimum:
        """The best optimum found for each response."""
        ratios, residual = self.moments
        start, count = Covariances.diagonal(ratios), len(ratios)
        responses: Integers = np.arange(count)
        if extra := restarts(self.products.layout, self.objective.cost):
            start = Covariances.join([start, extra[np.arange(len(extra)).repeat(count)]])
            responses = np.tile(responses, len(extra) + 1)
        with np.errstate(all="ignore"):
            found = minimise(self.objective, self._on_scale(start, residual[responses]), responses)
            found = self._best(found, responses) if extra else found
            start, responses = second_starts(found, self.objective, self.model.sizes)
            if len(responses):
                again = minimise(self.objective, start, responses)
                found = self._best(Optimum.join(found, again), np.append(np.arange(count), responses))
        return found

    def _best(self, found: Optimum, responses: Integers) -> Optimum:
        """The earliest of each response's lowest optima, so that rounding picks nothing."""
        # A search that ran off towards a residual variance of zero found no optimum at all.
        ran_off = self.objective.relative(found.point).variances.max(1) > 1e8
        values = np.nan_to_num(found.value + np.where(ran_off, 1e6, 1e-6) * ~found.converged, nan=np.inf)
        lowest = np.full(responses.max() + 1, np.inf)
        np.minimum.at(lowest, responses, values)
        level = np.flatnonzero(values <= lowest[responses] + 1e-8)
        return found.take(level[np.unique(responses[level], return_index=True)[1]])

    def _on_scale(self, relative: Covariances, residual: Floats) -> Covariances:
        penalty = self.model.penalty
        if not penalty.absolute:
            return relative
        start = Covariances.diagonal(np.column_stack([relative.variances * residual[:, None], residual]))
        start.axes[:, :-1, :-1] = relative.axes
        for column, (shape, scale) in penalty.inverse_gamma.items():
            weight = self.products.rows if column == -1 else self.products.layout.levels[column]
            start.variances[:, column] = (weight * start.variances[:, column] + 2 * scale) / (
                weight + 2 * shape + 2
            )
        for column, variance in penalty.fixed.items():
            start.variances[:, column] = variance
        return start

    def exact_within_levels(self, rounding: float) -> Mask:
        """Whether the first term and the fixed effects leave only rounding, with rows to spare."""
        within = self.products.within
        values, vectors = np.linalg.eigh(within[0, :-1, :-1])
        varying = values > 1e-12
        explained = ((within[:, -1, :-1] @ vectors[:, varying]) ** 2 / values[varying]).sum(1)
        noise = 1e-14 * within[:, -1, -1] + (rounding * self.size) ** 2 / 100
        spare = self.products.rows - self.model.reduction.rank - varying.sum()
        return (within[:, -1, -1] - explained <= noise) & (spare > 0)

    def estimates(self, found: Optimum, responses: Integers) -> LinearEstimates:
        """Collect the fits of up to one batch of the responses."""
        design, point = self.model.design, found.point[responses]
        solution = self.objective.solve(point, responses)
        residual = self.objective.residual_variance(solution, point)
        constant = self.model.reml * design.log_det_x - design.log_weights
        spread = solution.columns[:, :-1, :-1] @ design.x_basis
        return LinearEstimates(
            point=point,
            converged=found.converged[responses],
            steps=found.steps[responses],
            criterion=self.objective.criterion(solution, point) + constant,
            residual_variance=residual * design.mean_weight,
            coefficients=(self.least_squares[responses] + solution.coefficients) @ design.x_basis,
            coefficient_covariance=spread.mT @ spread * residual[:, None, None],
            covariance=solution.point.matrices() * residual[:, None, None],
            effects=solution.effects,
        )
