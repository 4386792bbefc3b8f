"""A linear model's criterion by maximum likelihood, with one coefficient held for each member of a batch."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.point import Point
from shrinkage.engine.objectives.gaussian import ScaledObjective
from shrinkage.engine.objectives.linear import LinearProblem
from shrinkage.engine.objectives.penalty import penalise
from shrinkage.engine.search.step import bounded_step
from shrinkage.engine.solve.solution import Solution


class HeldObjective(ScaledObjective):
    """Each member holds the caller's coefficient in its one of `positions` at its one of `targets`."""

    def __init__(self, problem: LinearProblem, positions: Integers, targets: Floats) -> None:
        super().__init__(problem.plan, problem.parameters, problem.products, reml=False)
        self.contrasts = problem.plan.design.x_basis.T[positions]
        self.targets = targets - self.contrasts @ problem.least_squares[0]

    def near(self, solution: Solution, point: Point) -> tuple[Floats, Floats]:
        """Each member's value and its fall by one Newton step, from the unheld `solution` at one `point`."""
        found = np.empty((2, len(self.targets)))
        for member in range(len(self.targets)):
            own = solution.duplicate()
            own.hold(self.contrasts[[member]], self.targets[[member]])
            here = self.likelihood(own, point)[0]
            penalise(here, point, self.parameters)
            _, fall, settled = bounded_step(self.parameters, point, here, np.zeros(1))
            found[:, member] = here.value[0], fall[0] if settled[0] else np.inf
        return found[0], found[1]

    def solve(self, point: Point, responses: Integers) -> Solution:
        solution = self.solution(self.parameters.relative(point), np.zeros_like(responses))
        solution.hold(self.contrasts[responses], self.targets[responses])
        return solution
