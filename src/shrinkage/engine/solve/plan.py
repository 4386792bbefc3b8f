"""How a design's equations are solved, and how much work that is."""

from collections.abc import Sequence
from dataclasses import dataclass

from shrinkage.core import memory
from shrinkage.core.sparse import CELLS_AT_ONCE, ModelColumns, SparseColumns
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.terms import RandomTerm
from shrinkage.engine.solve.remainder import Method, Work, choose_solver
from shrinkage.engine.solve.remainder.protocol import Solver

CACHED_CELLS = 200_000  # a batch of this many numbers stays in the processor's cache
STRUCTURE_OVERHEAD = 6e5  # nanoseconds per evaluation


@dataclass(frozen=True, eq=False)
class Plan:
    design: ConditionedDesign
    solver: Solver | None  # of the remainder, if there is one
    cost: float  # rough nanoseconds for one evaluation, which decides how freely they are spent
    batch: int  # evaluations to make at once
    rounding: float = 0.0  # what a singular relationship adds to the criterion's error

    @classmethod
    def of(cls, design: ConditionedDesign, method: Method, work: Work) -> "Plan":
        layout = design.layout
        width = len(design.x) + 1 + layout.variances.entries.count
        cells = layout.size * (width + layout.first.width) + width**2
        cost, batch = 1e3 + cells * (6 + 2 * layout.first.width + 0.05 * width), max(1, CACHED_CELLS // cells)
        if design.general:
            return cls._general(design, work, cost)
        if not layout.rest:
            return cls(design, None, cost, batch)
        solver = choose_solver(layout, [term.codes for term in design.terms], method, work)
        return cls(design, solver, cost + solver.cost, min(batch, solver.batch))

    @classmethod
    def _general(cls, design: ConditionedDesign, work: Work, cost: float) -> "Plan":
        # Imported here, since most fits need none of SciPy's sparse matrices.
        from shrinkage.engine.model.kinship import Kinship
        from shrinkage.engine.solve.remainder.general import GeneralSolver
        from shrinkage.engine.solve.remainder.tridiagonal import TridiagonalSolver

        term = design.terms[-1]
        alone = len(design.terms) == 2 and len(term.z) == 1 and term.shares is None
        if work.linear and alone and isinstance(term.relationship, Kinship) and not design.residual_structure:
            memory.reserve(work.memory + 28.0 * term.levels**2)
            tridiagonal = TridiagonalSolver(term.relationship, term.sizes())
            return cls(design, tridiagonal, cost + tridiagonal.cost, 1)
        if structure := design.residual_structure:
            columns = len(design.x) + structure.ratios + len(structure.correlations) + 10
            cost += STRUCTURE_OVERHEAD + columns * (
                3 * len(structure.entries[0]) + 0.1 * columns * design.rows
            )
            if not (design.layout.rest or len(structure.missing)):
                return cls(design, None, cost, 1)
        solver = GeneralSolver(design, work.memory)
        return cls(design, solver, cost + solver.cost, 1, solver.rounding)

    @property
    def approximate(self) -> bool:
        return self.solver is not None and self.solver.approximate

    def chunks(self, count: int, most: int | None = None) -> list[slice]:
        size = self.batch if most is None else max(1, min(self.batch, most))
        return [slice(start, start + size) for start in range(0, count, size)]


def expected_work(x: ModelColumns, terms: Sequence[RandomTerm], linear: bool) -> Work:
    """Of a fit and its summary, from counts of their evaluations and of the arrays alive at their peak."""
    (fixed, rows), random = x.shape, sum(len(term.z) for term in terms)
    effects = sum(term.levels * len(term.z) for term in terms)
    variances = sum(term.parameter_count for term in terms)
    cells = 6 * effects * (fixed + random) + (12 + 4 * variances) * fixed**2
    held: float = fixed  # numbers for each row
    if isinstance(x, SparseColumns):
        held = 2 * x.entries.nnz / rows
        cells += 2 * min(fixed * rows, CELLS_AT_ONCE)
    if linear:
        return Work(4 + variances, fixed, 8.0 * (cells + rows * (3 * held + 4 * random + 2)), linear=True)
    # The standard errors take a search for the mode along each parameter, with no solve for the columns.
    evaluations = 13 + 2 * (variances + fixed)
    cells += rows * (4.5 * held + 18 * random + 10)
    return Work(evaluations, 5 * fixed / evaluations, 8.0 * cells)
