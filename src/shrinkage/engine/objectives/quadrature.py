"""Adaptive Gauss-Hermite quadrature, for a model with one grouping factor.

The likelihood is then a product of small integrals, one for each level. Each rule is centred on its level's
mode and scaled by the curvature there (Liu and Pierce, 1994), so one node is Laplace's method.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import kernel
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.model.design import term_totals
from shrinkage.engine.model.levels import add_forms
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.objectives.laplace import LaplaceObjective, OwnParameters
from shrinkage.engine.objectives.mode import Mode, Working
from shrinkage.engine.search.quadratic import Quadratic
from shrinkage.engine.solve.plan import Plan

MOST_EFFECTS = 3  # of a level, since the nodes of its rule number a power of this
FELT_WORK = 100_000  # rows times nodes
CELLS = 30_000  # rows times nodes that are taken at once, and stay in the processor's cache
LEAST_VARIANCE = 1e-10  # times a level's information. The gradient divides by a standard deviation.
LEVELS_PER_PARAMETER = 500  # with which the levels' own gradients give a good Hessian


@lru_cache(maxsize=32)
def hermite_rule(nodes: int, dimensions: int) -> tuple[Floats, Floats]:
    """Points (n, dimensions) and log weights, to integrate a function over (2 pi)^(dimensions / 2)."""
    points, weights = roots_hermitenorm(nodes)
    index = np.indices((nodes,) * dimensions).reshape(dimensions, -1).T
    return points[index], (np.log(weights / weights.sum()) + points**2 / 2)[index].sum(1)


class LevelPosteriors(NamedTuple):
    """Each level's integral, and expectations given its rows. A node x is at v = mode + R x."""

    log_integrals: Floats  # (q,)
    moments: Floats  # of [1, x, Z'score] times [1, x]', (1 + 2k, 1 + k, q)
    scores: Floats  # of each row's predictor
    own_scores: Floats  # and of its other parameters, (n, rows)


class QuadratureObjective(LaplaceObjective):
    """With `nodes` along each of a level's effects."""

    def __init__(
        self,
        plan: Plan,
        parameters: Parameters,
        family: GeneralisedFamily,
        offset: Floats | float,
        start: Working | None,
        nodes: int,
    ) -> None:
        super().__init__(plan, parameters, family, offset, start)
        if plan.design.rows * nodes > FELT_WORK:
            self.tolerance = 1e-6  # a thousandth of a standard error, which saves a step
        (self.term,) = plan.design.terms
        self.points, self.log_weights = hermite_rule(nodes, len(self.term.z))
        self.cost += 20 * len(self.points) * plan.design.rows
        weights = start.expansion.weight if start else family.working_weights(family.start())
        self._least = LEAST_VARIANCE / max(float(np.abs(weights).sum()) / self.term.levels, 1e-3)

    def likelihood(self, point: Point, curvature: bool = True) -> Quadratic:
        """The gradient follows the nodes as they move with the mode and the curvature."""
        term, design, k = self.term, self.plan.design, len(self.term.z)
        point = point[np.zeros(1, np.intp)]
        point.values[0, :k] = np.maximum(point.values[0, :k], self._least)
        mode = self.mode(point)
        here, family, elimination = mode.working.expansion, mode.working.family, mode.elimination
        root, whitener = elimination.root.block(design.layout.first)[0], elimination.own_whitener[0]
        own = OwnParameters.at(mode)
        centre, found = mode.spherical.reshape(k, -1), self.integrate(mode, len(own.jacobian) if own else 0)

        # The expected slope of the log integrand in v, times [1, x]. An exact rule would give [0, -R'^-1].
        at_nodes = np.concatenate([centre[:, None], whitener.swapaxes(0, 1)], axis=1)  # v, from [1, x]
        slopes = np.einsum("ia,ijq->ajq", root, found.moments[1 + k :])
        slopes -= np.einsum("aiq,ijq->ajq", at_nodes, found.moments[: 1 + k])
        missed = np.einsum("iaq,ajq->ijq", whitener, slopes[:, 1:]) + np.eye(k)[..., None]
        upper = np.triu(np.ones((k, k), np.bool_))[..., None]
        # The criterion's derivative in a level's precision. For Laplace's method it is the inverse.
        by_precision = np.einsum("iaq,ijq->ajq", whitener, np.where(upper, missed, missed.swapaxes(0, 1)))
        by_precision = np.einsum("ajq,jbq->abq", by_precision, whitener)
        turned, variances = np.einsum("ia,abq->ibq", root, by_precision), np.zeros(design.rows)
        add_forms(variances, term.codes, np.einsum("ibq,jb->ijq", turned, root), term.z, term.z)
        by_weight = here.weight_slope * variances
        moved = elimination.solve(elimination.spherical_totals(by_weight[None]) - 2 * slopes[:, 0].ravel())[0]
        pull = elimination.times_z(moved)
        by_mode = by_weight - here.weight * pull
        totals = term.totals(np.stack([by_mode, here.score - here.weight * mode.change]))

        by_root = -2 * np.einsum("ijq,ajq->iaq", found.moments[1 + k :], at_nodes)
        by_root += totals[0, :, None] * centre + totals[1, :, None] * moved.reshape(k, -1)
        by_root += 2 * np.einsum("ijq,jaq->iaq", mode.working.products.own, turned)
        by_level = self._by_variances(by_root, point)
        by_predictor = by_mode - 2 * found.scores
        gradient = [by_level.sum(1), design.x @ by_predictor]
        if own:
            gradient.append(own.gradient(variances, pull, found.own_scores))

        hessian = np.zeros((self.parameters.entries.count,) * 2)
        if curvature:
            hessian = self.hessian(point, mode, own)
            if term.levels >= LEVELS_PER_PARAMETER * len(hessian):
                rows, level = [design.x * by_predictor], replace(term, z=np.ones((1, design.rows)))
                if own:
                    rows.append(-2 * np.einsum("nmr,nr->mr", own.jacobian, found.own_scores))
                sums = [term_totals(level, part)[:, 0] for part in rows]
                hessian = _outer_products(np.concatenate([by_level, *sums]), hessian, len(by_level))
        value = float(elimination.log_det_v[0] - 2 * found.log_integrals.sum() + by_weight @ mode.change)
        value += family.constant if np.isfinite(mode.value) else np.nan
        size = np.abs(here.weight)
        noise = np.abs(missed).max() * (size @ mode.change**2) + 1e-14 * (size.sum() + abs(value))
        if k > 1:  # the grid turns with the axes, which the gradient leaves out
            noise += np.sum((missed - missed.swapaxes(0, 1)) ** 2)
        return Quadratic(np.array([value]), np.concatenate(gradient)[None], hessian[None], np.array([noise]))

    def integrate(self, mode: Mode, others: int) -> LevelPosteriors:
        """In one pass over the nodes, with the integrand measured against its value at the mode.

        A row's distribution has `others` parameters beside its predictor.
        """
        term, family, k = self.term, mode.working.family, len(self.term.z)
        codes, rows = term.codes.view(np.uint32), len(term.codes)
        centre, whitener = mode.spherical.reshape(k, -1), mode.elimination.own_whitener[0]
        root = mode.elimination.root.block(self.plan.design.layout.first)[0]
        spread = np.einsum("jir,ir->jr", np.einsum("jaq,ia->jiq", whitener, root).take(term.codes, 2), term.z)
        predictor = mode.working.predictor + mode.change
        peak = np.bincount(term.codes, mode.working.expansion.log_likelihood, term.levels)
        # The log of the prior, less the peak, is linear in these functions of a node.
        quadratic = np.einsum("iaq,jaq->ijq", whitener, whitener).reshape(k * k, -1) / 2
        linear = np.einsum("iaq,aq->iq", whitener, centre)
        factors = np.concatenate([np.ones((1, term.levels)), -peak[None], -linear, -quadratic])

        moments, scores = np.zeros((1 + 2 * k, 1 + k, term.levels)), np.zeros((1 + others, rows))
        size = max(1, CELLS // rows)
        for start in range(0, len(self.points), size):
            points, log_weights = self.points[start : start + size], self.log_weights[start : start + size]
            squares = (points[:, None] * points[..., None]).reshape(len(points), -1)
            weights = np.column_stack([log_weights, np.ones(len(points)), points, squares]) @ factors
            at = points @ spread if k > 1 else points * spread
            at += predictor
            log_likelihood, score, own_scores = family.all_scores(at) if others else (*family.scores(at), ())
            totals = np.zeros((k, *weights.shape))
            _add_rows(codes, term.z, log_likelihood, score, weights, totals)
            np.exp(weights, out=weights)
            _add_moments(points, weights, totals, moments)
            add_scores(codes, weights, score, scores[0])
            for own, out in zip(own_scores, scores[1:], strict=True):
                add_scores(codes, weights, np.ascontiguousarray(own), out)
        total = moments[0, 0].copy()
        scores /= total.take(term.codes)
        log_integrals = np.log(total) + peak - (centre**2).sum(0) / 2
        return LevelPosteriors(log_integrals, moments / total, scores[0], scores[1:])

    def _by_variances(self, by_root: Floats, point: Point) -> Floats:
        """Each level's gradient in the entries of U'SU, from that in T, (k, k, q)."""
        entries, k = self.plan.design.layout.entries, len(by_root)
        variances, i, j = point.values[0, :k], entries.rows, entries.columns
        along = np.einsum("ia,ibq->abq", point.axes[0, :k, :k], by_root * np.sqrt(variances)[:, None])
        return (along[i, j] + along[j, i]) * (entries.multiplicity / 2 / (variances[i] + variances[j]))[
            :, None
        ]


def _outer_products(gradients: Floats, working: Floats, variances: int) -> Floats:
    """The Hessian of Berndt, Hall, Hall and Hausman, from each level's gradient.

    The working linear model's overstates what small levels say of the variances. This one needs the model to
    be about right, as it is where the two agree on the other parameters.
    """
    centred = gradients - gradients.mean(1, keepdims=True)
    hessian = centred @ centred.T / 2
    ratios = hessian.diagonal() / working.diagonal()
    agree = ratios.max() < 2 and ratios[variances:].min(initial=1) > 0.4
    return hessian if agree and ratios.min() > 0.01 else working


@kernel
def _add_rows(
    codes: Integers, z: Floats, log_likelihood: Floats, score: Floats, sums: Floats, totals: Floats
) -> None:
    for node in range(len(sums)):
        for row in range(len(codes)):
            sums[node, codes[row]] += log_likelihood[node, row]
            totals[0, node, codes[row]] += score[node, row] * z[0, row]
        for a in range(1, len(z)):
            for row in range(len(codes)):
                totals[a, node, codes[row]] += score[node, row] * z[a, row]


@kernel
def _add_moments(points: Floats, weights: Floats, totals: Floats, out: Floats) -> None:
    """A node of no weight may have an infinite score."""
    k, nodes, levels = totals.shape
    for node in range(nodes):
        for j in range(1 + k):
            right = points[node, j - 1] if j else 1.0
            for i in range(1 + k):
                both = right * points[node, i - 1] if i else right
                for level in range(levels):
                    out[i, j, level] += both * weights[node, level]
            for a in range(k):
                for level in range(levels):
                    weight = weights[node, level]
                    out[1 + k + a, j, level] += right * weight * totals[a, node, level] if weight else 0.0


@kernel
def add_scores(codes: Integers, weights: Floats, score: Floats, out: Floats) -> None:
    for node in range(len(weights)):
        for row in range(len(codes)):
            weight = weights[node, codes[row]]
            out[row] += weight * score[node, row] if weight else 0.0
