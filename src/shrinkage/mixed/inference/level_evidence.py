"""What the data say of each level's effect, apart from the normal prior that the fit gave it.

The fit's posterior for an effect is its prior times a likelihood, in which every other effect has been
integrated out. Dividing by the prior leaves that likelihood: the cavity of expectation propagation.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.information import level_information
from shrinkage.engine.inference.posterior import posterior
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.mixed.inference.axes import Axis
from shrinkage.mixed.record import FitRecord, linear_predictor

NO_SPREAD = 1e-6  # a prior variance times a level's information, under which the division is all rounding
ROUNDING = 1e-10  # the same, for a level with no data
NEARLY_NORMAL = 40  # degrees of freedom
CLEAR = 3.0  # standard errors


class LevelEvidence(NamedTuple):
    """Each level's log likelihood around its BLUP, with the fixed effects at their estimates."""

    blup: Floats
    score: Floats
    weight: Floats  # minus the second derivative; zero for a level with no data
    own: Floats  # the weight if the effects that it shares with other levels were known
    skew: Floats | None  # the third derivative over the second, unless the model is linear
    df: Floats  # finite where the rows' noise has heavy tails
    variance: float  # of the normal prior
    shared: Floats  # the variance that the error in the fixed effects adds to the BLUP's

    def unshared(self, variance: Floats) -> Floats:
        """The part of a posterior variance that no other level's error shares."""
        return variance / (1 + variance * np.maximum(self.own - self.weight, 0))

    @property
    def conditional(self) -> Floats:
        """The posterior variance under the normal prior, with the variances and the fixed effects known."""
        return self.variance / (1 + self.variance * self.weight)

    @property
    def leverage(self) -> Floats:
        """The share of the BLUP's variance that the fixed effects take."""
        whole = self.variance**2 * self.weight / (1 + self.variance * self.weight)
        return np.divide(self.shared, whole, out=np.zeros(len(whole)), where=whole > 0)


@one_thread()
def level_evidence(record: FitRecord, axis: Axis) -> LevelEvidence:
    around = posterior(record.fit).at_mode()
    wanted, place = axis.effects(record), record.design.place[axis.group]
    design, solution, blup = around.design, around.at_estimate.solution, record.value_of(wanted)
    term, noise = design.terms[place], record.fitted.residual_variance[0] / design.residual.scale
    weights, mix = axis.weights(record), axis.mix(record)
    variance = max(float(weights @ design.covariance(record.fitted.covariance, axis.group)[0] @ weights), 0)
    translated = design.translate(wanted)
    known = around.at_estimate.conditional.variance(translated)[0] * noise
    shared = np.maximum(around.at_estimate.variance(translated)[0] * noise - known, 0)

    own = np.einsum("i,ijq,j->q", mix, level_information(around.plan, solution.point, place), mix) / noise
    predictor = linear_predictor(record)
    residuals = design.residual.whiten(record.family.working_residuals(predictor)[None])
    if variance * own.max() < NO_SPREAD:
        score, weight = mix @ term.totals(residuals)[0] / noise, own
    else:
        score, weight = blup / variance, 1 / known - 1 / variance
        if around.plan.approximate:  # whose Monte Carlo error can exceed a weak level's information
            weight = np.maximum(weight, np.minimum(own, 1 / variance) / 10)
        weight = np.where(weight * variance > ROUNDING, weight, 0)

    z, df = mix @ record.design.terms[place].z, np.full(len(blup), np.inf)
    if isinstance(record.fit, GeneralisedFit):
        family = record.fit.family
        second = np.bincount(term.codes, family.working_weights(predictor) * z**2, term.levels)
        third = np.bincount(term.codes, family.expand(predictor).weight_slope * z**3, term.levels)
        # The other effects' noise is normal. It thins the third derivative by the cube of the share left.
        second = np.maximum(second, 1e-300)
        skew = third / second * np.minimum(weight / second, 1) ** 2
        return LevelEvidence(blup, score, weight, own, skew, df, variance, shared)
    if record.structure.compressed is None:
        df = _noise_df(term.codes, z, residuals[0], np.minimum(weight, own) * noise)
    return LevelEvidence(blup, score, weight, own, None, df, variance, shared)


def _noise_df(codes: Integers, z: Floats, residuals: Floats, information: Floats) -> Floats:
    """Of a t with the kurtosis of each level's error, so that one wild row does not pass for a star."""
    sizes = np.maximum(np.bincount(codes, z**2), 1e-300)
    leverage = z**2 / sizes[codes]
    within = residuals - z * (np.bincount(codes, z * residuals) / sizes)[codes]
    free = (leverage < 0.9) & (z != 0)
    squares = within[free] ** 2 / (1 - leverage[free])
    if not squares.sum() > 0:
        return np.full(len(sizes), np.inf)
    # Taking out the level's mean mixes its rows, which hides this much of their kurtosis.
    kept = np.mean((1 - leverage[free]) ** 2 + leverage[free] ** 3 / (1 - leverage[free]))
    kurtosis = np.mean(squares**2) / np.mean(squares) ** 2 - 3
    if kurtosis < CLEAR * np.sqrt(24 / (1 - leverage[free]).sum()):
        return np.full(len(sizes), np.inf)
    left = kurtosis / kept * np.bincount(codes, leverage**2) * (np.clip(information, 0, sizes) / sizes) ** 2
    df = 4 + 6 / np.maximum(left, 1e-12)
    return np.where(df < NEARLY_NORMAL, df, np.inf)
