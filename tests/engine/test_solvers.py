"""Both solvers of the remainder, against dense algebra."""

import numpy as np
import pytest
from dense import Dense, indicators
from numpy.testing import assert_allclose
from solvers import dense_solver, plan_of, sparse_solver

from shrinkage.engine.inference.effects import Effects
from shrinkage.engine.model.combinations import Combinations, TermRows
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.priors import VariancePriors
from shrinkage.engine.objectives.linear import LinearModel, LinearProblem
from shrinkage.engine.solve.conditional import Conditional

ROWS, LEVELS, BLOCKS = 500, (150, 100, 25), ((2,), (2,), (1, 1))
SHAPES, ZEROS = ("crossed", "nested", "nearly nested"), ([], [0, 2], [0, 1, 5], [2, 3, 4, 5])


def factors(shape, rng):
    pupil = rng.permutation(np.arange(ROWS) % LEVELS[0])
    room = pupil % LEVELS[1]
    moved = rng.random(ROWS) < {"crossed": 1, "nested": 0, "nearly nested": 0.06}[shape]
    room[moved] = rng.permutation(room[moved])
    school = room % LEVELS[2]
    return pupil, room, rng.permutation(school) if shape == "crossed" else school


class Case:
    def __init__(self, solver, shape, zeros):
        rng = np.random.default_rng(3)
        self.codes = [codes.astype(np.int32) for codes in factors(shape, rng)]
        self.x, y = np.array([np.ones(ROWS), rng.normal(1, 2, ROWS)]), rng.normal(size=ROWS)
        self.y = y
        terms = [(codes, self.x, blocks) for codes, blocks in zip(self.codes, BLOCKS, strict=True)]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("shrinkage.engine.solve.plan.choose_solver", solver)
            self.plan = plan_of(self.x, terms)
        self.design = design = self.plan.design
        self.problem = LinearProblem(LinearModel(self.plan, True, VariancePriors()), y[None])
        self.point = point = Point.diagonal(rng.uniform(0.2, 2, (1, 6)))
        point.values[0, zeros] = 0
        for block in design.layout.entries.correlated:
            point.axes[0, block, block] = np.linalg.qr(rng.normal(size=(2, 2)))[0]
        self.solution = self.problem.objective().solve(point, np.arange(1))
        self.effects = Effects(self.solution)
        self.covariances = [design.covariance(point.matrices(), t)[0] for t in range(3)]
        zs = [indicators(codes, *self.x) for codes in self.codes]
        self.dense = Dense(y, self.x.T, list(zip(zs, self.covariances, strict=True)), 1.0)

    def predictions(self, seed, new=True):
        """Rows at any mix of levels: for the engine, as a matrix on [b, u], and new levels' variance."""
        rng = np.random.default_rng(seed)
        x = np.array([np.ones(30), rng.normal(size=30)])
        codes = [np.where(new & (rng.random(30) < 0.2), -1, rng.integers(q, size=30)) for q in LEVELS]
        parts = [TermRows(t, c.astype(np.int32), x) for t, c in enumerate(codes)]
        zs = [indicators(c, *x, levels=range(q)) for c, q in zip(codes, LEVELS, strict=True)]
        fresh = sum((c < 0) * np.diag(x.T @ s @ x) for c, s in zip(codes, self.covariances, strict=True))
        return self.design.translate(Combinations(x, parts)), np.hstack([x.T, *zs]), fresh


@pytest.fixture(
    scope="module",
    params=[(s, shape, z) for s in (dense_solver, sparse_solver) for shape in SHAPES for z in ZEROS],
    ids=lambda p: f"{p[0].__name__}-{p[1]}-zeros{p[2]}",
)
def case(request):
    return Case(*request.param)


def test_the_designs_reach_both_the_head_and_the_tail():
    crossed, nested, nearly = (Case(sparse_solver, shape, []).plan.solver.pattern for shape in SHAPES)
    assert crossed.tail > crossed.head
    assert nested.head > nested.tail
    assert min(nearly.head, nearly.tail) >= 10


@pytest.mark.parametrize("shape", SHAPES)
def test_levels_taken_in_blocks_give_the_same_sums(monkeypatch, shape):
    monkeypatch.setattr("shrinkage.engine.solve.remainder.sparse.CACHED_ENTRIES", 100)
    monkeypatch.setattr("shrinkage.engine.solve.remainder.sparse.ENTRIES_A_MISS", 10**6)
    case = Case(sparse_solver, shape, [])
    solver = case.plan.solver
    assert len(solver.transpose.pointer) > 3 * solver.pattern.size
    test_criterion_and_blups(case)
    test_gradient_is_the_textbook_trace(case)
    rows = Conditional(case.solution).row_variances(case.design.terms)
    assert_allclose(rows, np.diag(case.dense.z @ case.dense.conditional @ case.dense.z.T), atol=1e-9)


def test_criterion_and_blups(case):
    criterion = case.problem.objective().criterion(case.solution, case.point) + case.design.log_det_x
    blups = np.concatenate([case.design.effects(case.solution.effects, t).ravel() for t in range(3)])
    assert criterion[0] == pytest.approx(case.dense.profiled(), abs=1e-8)
    assert_allclose(blups, case.dense.u, atol=1e-9)


def test_gradient_is_the_textbook_trace(case):
    dense, entries, point = case.dense, case.problem.objective().parameters.entries, case.point
    zv = dense.z.T @ dense.inverse
    along = zv @ dense.x
    scores = zv @ (case.y - dense.x @ dense.b)
    slope = zv @ dense.z - along @ dense.vcov @ along.T - (ROWS - 2) / dense.r2 * np.outer(scores, scores)
    ends = np.cumsum([0, *LEVELS]) * 2
    by_term = [
        np.einsum("iqjq->ij", slope[a : a + 2 * q, a : a + 2 * q].reshape(2, q, 2, q))
        for a, q in zip(ends[:-1], LEVELS, strict=True)
    ]
    changes = point.axes @ entries.matrix(np.eye(entries.count)) @ point.axes.mT
    expected = sum((case.design.covariance(changes, t) * by_term[t]).sum((1, 2)) for t in range(3))
    assert_allclose(case.problem.objective()(point, np.arange(1)).gradient[0], expected, rtol=1e-7, atol=1e-7)


def test_conditional_variance_of_every_effect(case):
    found = []
    for term, levels in enumerate(LEVELS):
        part = TermRows(term, np.tile(np.arange(levels, dtype=np.int32), 2), np.eye(2).repeat(levels, 1))
        wanted = case.design.translate(Combinations(np.zeros((2, 2 * levels)), [part]))
        found.append(case.effects.conditional.variance(wanted)[0])
    assert_allclose(np.concatenate(found), case.dense.conditional.diagonal(), atol=1e-9)


def test_variance_of_predictions_and_differences(case):
    errors = case.dense.errors
    wanted, rows, fresh = case.predictions(0)
    assert_allclose(case.effects.variance(wanted)[0], np.diag(rows @ errors @ rows.T) + fresh, atol=1e-8)
    other, others, _ = case.predictions(1, new=False)
    gaps = rows - others
    assert_allclose(
        case.effects.variance(wanted - other)[0], np.diag(gaps @ errors @ gaps.T) + fresh, atol=1e-8
    )


def test_draws_have_the_joint_distribution(case):
    count = 4000
    wanted, rows, fresh = case.predictions(2)
    draws = case.effects.draw(wanted, np.ones((1, count)), np.random.default_rng(0))[0]
    draws += case.problem.least_squares[0] @ wanted.x - rows @ np.append(case.dense.b, case.dense.u)
    values, vectors = np.linalg.eigh(rows @ case.dense.errors @ rows.T + np.diag(fresh))
    kept = values > 1e-8
    white = draws @ vectors[:, kept] / np.sqrt(values[kept])
    # Five standard errors of a mean, and of a variance.
    assert_allclose(white.mean(0), 0, atol=5 / count**0.5)
    assert_allclose(white.T @ white / count, np.eye(kept.sum()), atol=5 * (2 / count) ** 0.5)
