"""Profile-likelihood limits: where the best criterion with one parameter held has risen by a set amount."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask, dot
from shrinkage.core.records import remembered
from shrinkage.core.sparse import ModelColumns, dense
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.coefficients import coefficient_root
from shrinkage.engine.model.point import Entries, Point
from shrinkage.engine.model.quantities import Quantity
from shrinkage.engine.objectives import Fit, GeneralisedFit, LinearFit
from shrinkage.engine.objectives.linear import LinearModel, LinearProblem, fit_linear
from shrinkage.engine.search.newton import minimise
from shrinkage.engine.search.quadratic import CHEAP, Objective, Quadratic
from shrinkage.engine.search.restarts import search

# Times the quantity's own curvature. A soft spring is quick, but can slip over a bend in the profile.
STIFFNESSES = (40, 4e3, 4e5)
MOST_TRIES = 40
TOLERANCE = 1e-8


@one_thread()
def profile_limits(fit: Fit, rise: float, wanted: Mask, x: ModelColumns, response: Floats) -> Floats:
    """Lower and upper limits of each variance component and then each `wanted` coefficient, by ML.

    `x` and `response` are the caller's, the latter less any offset. A linear model needs them.
    """
    plan, parameters = fit.problem.plan, fit.problem.parameters
    quantities = list(parameters.variance_components())
    with np.errstate(all="ignore"):
        if isinstance(fit, GeneralisedFit):
            return _quantity_limits(
                fit.objective(), fit.fitted.point, [*quantities, *parameters.fixed_effects(wanted)], rise
            )
        model = LinearModel(plan, False, parameters.priors, may_profile=False)
        full = fit_linear(LinearProblem(model, response[None]))
        variances = _quantity_limits(full.problem.objective(), full.fitted.point, quantities, rise)
        limits = (
            _coefficient_limits(full, response, dense(x[j : j + 1])[0], j, rise)
            for j in np.flatnonzero(wanted).tolist()
        )
        return np.vstack([variances, *limits])


@one_thread()
def family_limits(fit: GeneralisedFit, quantities: Sequence[Quantity], rise: float) -> Floats:
    """The same for functions of the family's own parameters."""
    with np.errstate(all="ignore"):
        return _quantity_limits(fit.objective(), fit.fitted.point, quantities, rise)


class _Pulled:
    """An objective with a spring that pulls each member's parameter towards its target.

    Wherever the spring comes to rest is exactly on the profile, so no constraint has to be met.
    """

    tolerance = TOLERANCE

    def __init__(self, objective: Objective, quantities: Sequence[Quantity]) -> None:
        self.inner, self.parameters, self.cost = objective, objective.parameters, objective.cost
        self.first = np.array([quantity.first for quantity in quantities])
        self.second = np.array([quantity.second for quantity in quantities])
        self.correlation = np.array([quantity.kind == "correlation" for quantity in quantities])
        self.ratios = np.array([-1 if quantity.ratio is None else quantity.ratio for quantity in quantities])
        self.targets, self.stiffness = np.zeros((2, len(quantities)))

    def measure(self, point: Point, members: Integers) -> tuple[Floats, Floats]:
        """Each member's quantity, with a standard deviation squared, and its gradient."""
        first, second, scaled = self.first[members], self.second[members], self.correlation[members]
        value, gradient = _entry(self.parameters.entries, point, first, second)
        for side in (first, second) if scaled.any() else ():
            variance, slope = _entry(self.parameters.entries, point, side, side)
            variance = np.where(scaled, variance, 1)[:, None]
            gradient = (gradient - (scaled * value / 2)[:, None] * slope / variance) / np.sqrt(variance)
            value = value / np.sqrt(variance[:, 0])
        if len(own := np.flatnonzero(self.ratios[members] >= 0)):
            places = self.ratios[members][own]
            gradient[own] *= point.values[own, places, None]
            gradient[own, self.parameters.entries.diagonal[places]] = value[own]
            value[own] *= point.values[own, places]
        return value, gradient

    def __call__(self, point: Point, responses: Integers, curvature: bool = True) -> Quadratic:
        here = self.inner(point, np.zeros_like(responses), curvature)
        value, gradient = self.measure(point, responses)
        stiffness, stretch = self.stiffness[responses], value - self.targets[responses]
        here.value += stiffness * stretch**2 / 2
        here.gradient += (stiffness * stretch)[:, None] * gradient
        here.hessian += stiffness[:, None, None] * gradient[:, None] * gradient[..., None]
        return here


def _entry(entries: Entries, point: Point, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    a, b = (np.einsum("bij,bi->bj", point.axes, side) for side in (first, second))
    i, j = entries.rows, entries.columns
    return dot(a * b, point.values), (a[:, i] * b[:, j] + a[:, j] * b[:, i]) * entries.multiplicity / 2


def _quantity_limits(
    objective: Objective, optimum: Point, quantities: Sequence[Quantity], rise: float
) -> Floats:
    """If a variance may be zero, its correlations may be anything. A search would creep towards that."""
    quantities = [objective.parameters.on_point(quantity) for quantity in quantities]
    limits = np.array([quantity.bounds for quantity in quantities], np.float64)
    plain = [at for at, quantity in enumerate(quantities) if quantity.kind != "correlation"]
    limits[plain] = _searched(objective, optimum, [quantities[at] for at in plain], rise)
    deviations = [at for at, quantity in enumerate(quantities) if quantity.kind == "sd"]
    limits[deviations] = np.sqrt(limits[deviations])
    for at, quantity in enumerate(quantities):
        limits[at] **= quantity.power
    vanishing = {(quantities[at].group, *quantities[at].columns) for at in deviations if limits[at, 0] == 0}
    bounded = [
        at
        for at, quantity in enumerate(quantities)
        if quantity.kind == "correlation"
        and vanishing.isdisjoint((quantity.group, c) for c in quantity.columns)
    ]
    if bounded:
        limits[bounded] = _searched(objective, optimum, [quantities[at] for at in bounded], rise)
    return limits


def _searched(objective: Objective, optimum: Point, quantities: Sequence[Quantity], rise: float) -> Floats:
    limits = np.full((len(quantities), 2), np.nan)
    for stiffness in STIFFNESSES:
        if len(left := np.flatnonzero(np.isnan(limits).any(1)).tolist()):
            found = _sprung(objective, optimum, [quantities[at] for at in left], rise, stiffness)
            limits[left] = np.where(np.isnan(limits[left]), found, limits[left])
    return limits


def _sprung(
    objective: Objective, optimum: Point, quantities: Sequence[Quantity], rise: float, stiffness: float
) -> Floats:
    both = [quantity for quantity in quantities for _ in range(2)]
    pulled, everyone = _Pulled(objective, both), np.arange(len(both))
    points, here = optimum[everyone * 0], objective(optimum, np.zeros(1, np.intp))
    centre, gradient = pulled.measure(points, everyone)
    gradient[:, objective.parameters.entries.diagonal] *= ~objective.parameters.frozen
    hessian = here.hessian[0] + 1e-8 * np.diag(here.hessian[0].diagonal())
    error = np.sqrt(2 * dot(gradient, np.linalg.solve(hessian, np.nan_to_num(gradient).T).T))
    error = np.where(pulled.correlation, np.clip(error, 1e-3, 0.5), error)
    error = np.where([quantity.kind == "rho" for quantity in both], np.minimum(error, 0.5), error)
    pulled.stiffness = 2 * stiffness / error**2

    def held_at(targets: Floats, members: Integers) -> tuple[Floats, Floats]:
        pulled.targets[members] = targets
        found = minimise(pulled, points[members], members)
        value = pulled.measure(found.point, members)[0]
        risen = found.value - pulled.stiffness[members] * (value - targets) ** 2 / 2 - here.value[0]
        # Past the limit there may be another minimum, which a search started there would never leave.
        inside = risen < 1.02 * rise
        points[members[inside]] = found.point[inside]
        return risen, value

    bounds = np.array([quantity.bounds for quantity in quantities]).ravel()
    return _limits(held_at, centre, error, bounds, rise, np.array([quantity.far for quantity in both]))


def _coefficient_limits(
    fit: LinearFit, response: Floats, column: Floats, position: int, rise: float
) -> Floats:
    """The same for a linear model's fixed coefficient, whose `column` becomes an offset."""
    problem, optimum = fit.problem, fit.fitted.point
    design = problem.plan.design
    plan = replace(problem.plan, design=design.without(np.eye(1, len(design.x_kept), position)))
    model = LinearModel(plan, False, problem.parameters.priors, may_profile=False)
    least = _least_value(fit)

    def held_at(targets: Floats, members: Integers) -> tuple[Floats, Floats]:
        held = LinearProblem(model, response - targets[:, None] * column)
        objective = held.objective()
        if objective.cost < CHEAP:
            return search(objective, held.guess()).value - least, targets
        # A large model's variances hardly move, and only the criterion's value is wanted.
        objective.tolerance = TOLERANCE
        return minimise(objective, optimum[members * 0], np.arange(len(members))).value - least, targets

    centre = np.full(2, fit.fitted.coefficients[0, position])
    error = np.full(2, np.linalg.norm(coefficient_root(fit)[:, position]))
    return _limits(held_at, centre, error, np.array([-np.inf, np.inf]), rise)


@remembered
def _least_value(fit: LinearFit) -> float:
    return float(fit.problem.objective()(fit.fitted.point, np.arange(1), curvature=False).value[0])


def _limits(
    held_at: Callable[[Floats, Integers], tuple[Floats, Floats]],
    centre: Floats,
    error: Floats,
    bounds: Floats,
    rise: float,
    far: Floats | float = np.inf,
) -> Floats:
    """Search outwards, then by false position, on the root of the rise, which is close to linear.

    Members alternate between a lower and an upper limit. One that reaches its bound first ends there, and
    one that is never found is NaN.
    """
    goal, stride = np.sqrt(rise), error * np.resize([-1, 1], len(centre))
    inner, inner_miss = np.zeros(len(centre)), np.full(len(centre), -goal)
    outer, outer_miss = np.full((2, len(centre)), np.nan)
    distance, limits = np.full(len(centre), goal), bounds.astype(np.float64)
    farthest = far / error
    limits[error == 0] = centre[error == 0]
    members = np.flatnonzero(np.isfinite(centre) & (centre != bounds) & (error > 0))
    for _ in range(MOST_TRIES):
        if not len(members):
            break
        np.minimum(distance, farthest, out=distance)
        risen, value = held_at(centre[members] + stride[members] * distance[members], members)
        miss = np.sqrt(np.maximum(risen, 0)) - goal
        inside = miss < 0
        at_bound = inside & (
            np.abs(value - bounds[members])
            < 1e-4 * np.minimum(error[members], np.abs(centre - bounds)[members])
        )
        at_bound |= inside & (distance == farthest)[members]
        bracketed = ~inside | np.isfinite(outer[members])
        reached = np.where(np.abs(miss) < 1e-2, value, np.nan)
        limits[members] = np.where(bracketed | (miss > -1e-4), reached, bounds[members])
        slope = (miss - inner_miss[members]) / (distance[members] - inner[members])
        for side, ends, misses, across in (
            (inside, inner, inner_miss, outer_miss),
            (~inside, outer, outer_miss, inner_miss),
        ):
            moved = members[side]
            # Shrinking the miss at an end that stays put keeps it from slowing the search.
            across[moved] *= np.clip(np.nan_to_num(1 - miss[side] / misses[moved], nan=1.0), 0.2, 1)
            ends[moved], misses[moved] = distance[moved], miss[side]
        between = (inner - inner_miss * (outer - inner) / (outer_miss - inner_miss))[members]
        onwards = distance[members] + np.minimum(-miss / np.maximum(slope, 1e-300), 5 * distance[members])
        distance[members] = np.where(bracketed, between, onwards)
        members = members[~at_bound & (np.abs(miss) > 1e-5) & np.isfinite(miss)]
    return limits.reshape(-1, 2)
