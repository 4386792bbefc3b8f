"""A linear model's criterion by maximum likelihood, with one coefficient held for each member of a batch."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.point import Point
from shrinkage.engine.objectives.gaussian import ScaledObjective
from shrinkage.engine.objectives.linear import LinearProblem
from shrinkage.engine.solve.solution import Solution


class HeldObjective(ScaledObjective):
    """Each member holds the caller's coefficient in its one of `positions` at its one of `targets`."""

    def __init__(self, problem: LinearProblem, positions: Integers, targets: Floats) -> None:
        super().__init__(problem.plan, problem.parameters, problem.products, reml=False)
        self.contrasts = problem.plan.design.x_basis.T[positions]
        self.targets = targets - self.contrasts @ problem.least_squares[0]

    def solve(self, point: Point, responses: Integers) -> Solution:
        solution = self.solution(self.parameters.relative(point), np.zeros_like(responses))
        solution.hold(self.contrasts[responses], self.targets[responses])
        return solution
