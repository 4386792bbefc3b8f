"""Satterthwaite's degrees of freedom for combinations of the fixed effects."""

import numpy as np

from shrinkage.engine.arrays import Floats
from shrinkage.engine.covariance import Covariances
from shrinkage.engine.curvature import parameter_covariance
from shrinkage.engine.linear import LinearProblem
from shrinkage.engine.solution import Solution
from shrinkage.engine.threads import one_thread


class Satterthwaite:
    """The variance of an estimate is itself estimated: its degrees of freedom are 2 / Var(log variance)."""

    @one_thread()
    def __init__(self, problem: LinearProblem, point: Covariances, solution: Solution) -> None:
        objective, layout = problem.objective, problem.design.layout
        point = point.along(solution.point)
        with np.errstate(all="ignore"):
            here, _ = objective.likelihood(solution, point)
            objective.penalty.add_to(here, point, objective.entries)
            self.covariance = parameter_covariance(objective, point, here)
        self.root = problem.coefficient_root(solution, point)[0]

        # The derivatives of the log of the whitened coefficients' covariance, (entries, p, p).
        scores, entries = solution.scores[0], layout.entries
        pairs = zip(entries.rows, entries.columns, strict=True)
        halves = np.stack([scores[:, layout.spans[i]] @ scores[:, layout.spans[j]].T for i, j in pairs])
        products = (halves + halves.mT) * (entries.multiplicity[:, None, None] / 2)
        slopes, identity = products[:, :-1, :-1], np.eye(len(self.root))
        if objective.penalty.absolute:
            residual = identity - np.tensordot(solution.point.variances[0], slopes[entries.diagonal], 1)
            self.slopes, self.scale_variance = (
                np.concatenate([slopes, [residual]]) / point.variances[0, -1],
                0.0,
            )
        else:
            self.slopes, self.scale_variance = slopes - products[:, -1:, -1:] * identity, 2 / objective.df

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """For each row of `contrasts`, over all of the caller's columns. Infinite if nothing is estimated."""
        whitened = contrasts @ self.root.T
        with np.errstate(all="ignore"):
            gradients = np.einsum("erp,rp->er", whitened @ self.slopes, whitened) / (whitened**2).sum(1)
            return 2 / (self.scale_variance + np.einsum("er,er->r", self.covariance @ gradients, gradients))
