"""Profile-likelihood limits: where the best criterion with one parameter held has risen by a set amount."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask, dot
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.coefficients import ONE, coefficient_root
from shrinkage.engine.inference.contour import contour_limits
from shrinkage.engine.inference.held import HeldObjective
from shrinkage.engine.model.point import Entries, Point
from shrinkage.engine.model.quantities import RESIDUAL, Quantity
from shrinkage.engine.objectives import Fit, GeneralisedFit, LinearFit
from shrinkage.engine.objectives.linear import LinearModel, LinearProblem, fit_linear
from shrinkage.engine.search.curvature import observed_hessian
from shrinkage.engine.search.newton import minimise
from shrinkage.engine.search.nugget import at_edge
from shrinkage.engine.search.quadratic import CHEAP, Objective, Quadratic
from shrinkage.engine.search.restarts import search
from shrinkage.engine.search.starts import may_have_several_minima
from shrinkage.engine.solve.plan import CACHED_CELLS

# Times the quantity's own curvature. A soft spring is quick, but can slip over a bend in the profile.
STIFFNESSES = (40, 4e3, 4e5)
MOST_TRIES = 40
TOLERANCE = 1e-8
VALUE_TOLERANCE = 1e-6  # where only the criterion's value is wanted
BEATEN = 1e-4  # by which another minimum must be lower at a limit, for it to be sought again
SLIGHT = 1e-3  # a predicted fall that needs no check
NEAR_LIMIT = 1.02  # times the rise, within which a point is kept as the next start


@one_thread()
def profile_limits(fit: Fit, rise: float, wanted: Mask, response: Floats) -> Floats:
    """Lower and upper limits of each variance component and then each `wanted` coefficient, by ML.

    `response` is the caller's, less any offset. A linear model needs it. Where ML is so biased that its
    limits leave out an estimate by REML, the variance components are profiled by REML instead.
    """
    parameters = fit.problem.parameters
    quantities = list(parameters.variance_components())
    with np.errstate(all="ignore"):
        if isinstance(fit, GeneralisedFit):
            return _quantity_limits(
                fit.objective(), fit.fitted.point, [*quantities, *parameters.fixed_effects(wanted)], rise
            )
        full = _refitted(fit, response, reml=False)
        variances = _quantity_limits(full.problem.objective(), full.fitted.point, quantities, rise)
        # REML cannot see residuals that are all alike, so on that ridge it has no limit to find.
        edge = bool(parameters.nuggets) and at_edge(parameters, fit.fitted.point).any()
        ridge = np.array([edge and quantity.group == RESIDUAL for quantity in quantities])
        passed = _passed(fit, quantities, variances)
        opened = ridge[:, None] & (passed | np.isnan(variances))
        variances = np.where(opened, [quantity.bounds for quantity in quantities], variances)
        if fit.problem.reml and passed[~ridge].any():
            own, others = _refitted(fit, response, reml=True), list(compress(quantities, ~ridge))
            variances[~ridge] = _quantity_limits(own.problem.objective(), own.fitted.point, others, rise)
        return np.vstack([variances, _coefficient_limits(full, np.flatnonzero(wanted), rise)])


def _refitted(fit: LinearFit, response: Floats, reml: bool) -> LinearFit:
    """With the residual variance in the point, so that it can be held."""
    model = LinearModel(fit.problem.plan, reml, fit.problem.parameters.priors, may_profile=False)
    return fit_linear(LinearProblem(model, response[None]))


def _passed(fit: Fit, quantities: Sequence[Quantity], limits: Floats) -> Mask:
    """Whether the estimate lies beyond each limit, by more than the rounding of one that is held."""
    estimates = np.array([fit.fitted.value_of(quantity) for quantity in quantities])
    return (estimates - limits) * [-1, 1] > 1e-9 * np.abs(estimates)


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
        self.rho = np.array([quantity.kind == "rho" for quantity in quantities])
        self.far = np.array([quantity.far for quantity in quantities])
        self.targets, self.stiffness = np.zeros((2, len(quantities)))

    def errors(self, optimum: Point, here: Quadratic) -> tuple[Floats, Floats]:
        """Each member's estimate, and a rough standard error."""
        everyone = np.arange(len(self.targets))
        centre, gradient = self.measure(optimum[everyone * 0], everyone)
        gradient[:, self.parameters.entries.diagonal] *= ~self.parameters.frozen
        hessian = here.hessian[0] + 1e-8 * np.diag(here.hessian[0].diagonal())
        error = np.sqrt(2 * dot(gradient, np.linalg.solve(hessian, np.nan_to_num(gradient).T).T))
        error = np.where(self.correlation, np.clip(error, 1e-3, 0.5), error)
        return centre, np.where(self.rho, np.minimum(error, 0.5), error)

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
    """Straight to each limit and, where that fails, outwards along the profile with ever stiffer springs."""
    both = [quantity for quantity in quantities for _ in range(2)]
    here, limits = objective(optimum, ONE), np.full(len(both), np.nan)
    observed = replace(here, hessian=observed_hessian(objective, optimum, here, ONE))
    sides = np.resize([-1, 1], len(both))
    bounds = np.array([quantity.bounds for quantity in quantities]).ravel()
    for batch in np.array_split(np.arange(len(both)), _batches(objective, len(both))):
        pulled = _Pulled(objective, [both[at] for at in batch])
        centre, error = pulled.errors(optimum, here)
        pulls = 2 * np.sqrt(rise) * sides[batch] / error
        found = contour_limits(objective, optimum, observed, pulled.measure, pulls, rise)
        # Where a variance may run off or vanish, only the search outwards can tell a limit from a bound.
        near = np.abs(found - centre) < np.minimum(pulled.far, 0.99 * np.abs(bounds[batch] - centre))
        limits[batch] = np.where(near & ((found - centre) * pulls > 0), found, np.nan)
        for stiffness in STIFFNESSES:
            if len(left := batch[np.isnan(limits[batch])]):
                pulled = _Pulled(objective, [both[at] for at in left])
                limits[left] = _sprung(pulled, optimum, here, bounds[left], sides[left], rise, stiffness)
    return limits.reshape(-1, 2)


def _batches(objective: Objective, members: int) -> int:
    """Each member has a Hessian, so with many coefficients all at once would take gigabytes."""
    return min(members, 1 + members * objective.parameters.entries.count**2 // CACHED_CELLS)


def _sprung(
    pulled: _Pulled,
    optimum: Point,
    here: Quadratic,
    bounds: Floats,
    sides: Floats,
    rise: float,
    stiffness: float,
) -> Floats:
    points = optimum[np.zeros(len(sides), np.intp)]
    centre, error = pulled.errors(optimum, here)
    pulled.stiffness = 2 * stiffness / error**2

    def held_at(targets: Floats, members: Integers) -> tuple[Floats, Floats]:
        pulled.targets[members] = targets
        found = minimise(pulled, points[members], members)
        value = pulled.measure(found.point, members)[0]
        risen = found.value - pulled.stiffness[members] * (value - targets) ** 2 / 2 - here.value[0]
        # Past the limit there may be another minimum, which a search started there would never leave.
        inside = risen < NEAR_LIMIT * rise
        points[members[inside]] = found.point[inside]
        return risen, value

    return _limits(held_at, centre, sides * error, bounds, rise, pulled.far)


def _coefficient_limits(fit: LinearFit, positions: Integers, rise: float) -> Floats:
    """The same for a linear model's fixed coefficients, which its points do not hold."""
    problem, both, sides = fit.problem, positions.repeat(2), np.resize([-1, 1], 2 * len(positions))
    objective, guess = problem.objective(), problem.guess()
    least = objective(fit.fitted.point, ONE, curvature=False).value[0]
    points = fit.fitted.point[np.zeros_like(both)]

    def held(targets: Floats, members: Integers) -> HeldObjective:
        own = HeldObjective(problem, both[members], targets)
        own.tolerance = VALUE_TOLERANCE
        return own

    def from_last(targets: Floats, members: Integers) -> tuple[Floats, Floats]:
        found = minimise(held(targets, members), points[members], np.arange(len(members)))
        inside = found.value - least < NEAR_LIMIT * rise
        points[members[inside]] = found.point[inside]
        return found.value - least, targets

    def from_optimum(targets: Floats, members: Integers) -> tuple[Floats, Floats]:
        """A large model's variances mostly move so little that one solution serves every coefficient."""
        unheld = objective.solution(problem.parameters.relative(fit.fitted.point), ONE)
        value, fall = held(targets, members).near(unheld, fit.fitted.point)
        risen = value - fall - least
        if (moved := ~(fall < SLIGHT)).any():
            risen[moved] = from_last(targets[moved], members[moved])[0]
        return risen, targets

    def from_all_starts(targets: Floats, members: Integers) -> tuple[Floats, Floats]:
        return search(held(targets, members), guess.repeated(len(members))).value - least, targets

    centre, error = fit.fitted.coefficients[0, both], np.linalg.norm(coefficient_root(fit), axis=0)[both]
    held_at = from_last if objective.cost < CHEAP else from_optimum
    limits = _limits(held_at, centre, sides * error, sides * np.inf, rise)
    if len(both) and objective.cost < CHEAP and may_have_several_minima(problem.parameters):
        again = ~np.isfinite(limits)
        again |= from_all_starts(np.where(again, centre, limits), np.arange(len(both)))[0] < rise - BEATEN
        anew = _limits(from_all_starts, np.where(again, centre, np.nan), sides * error, sides * np.inf, rise)
        limits[again] = anew[again]
    return limits.reshape(-1, 2)


def _limits(
    held_at: Callable[[Floats, Integers], tuple[Floats, Floats]],
    centre: Floats,
    stride: Floats,
    bounds: Floats,
    rise: float,
    far: Floats | float = np.inf,
) -> Floats:
    """Search outwards, then by false position, on the root of the rise, which is close to linear.

    A `stride` is a standard error, negative towards a lower limit. A member that reaches its bound first ends
    there, and a limit that is never found is NaN.
    """
    goal, error = np.sqrt(rise), np.abs(stride)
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
    return limits
