"""Effects multiply the odds: a logistic latent variable."""

from math import prod

import numpy as np
from scipy.special import expit, logit

from shrinkage.core.arrays import Floats
from shrinkage.core.jit import kernel
from shrinkage.engine.families.link import LEAST_WEIGHT, Expansion, ProbabilityLink


class Logit(ProbabilityLink):
    ratio = "odds"
    latent_variance = np.pi**2 / 3

    def predictor(self, mean: Floats) -> Floats:
        return logit(mean)

    def mean(self, predictor: Floats) -> Floats:
        return expit(predictor)

    def log_tails(self, predictor: Floats) -> tuple[Floats, Floats]:
        shared = _log_total(predictor)
        return np.minimum(predictor, 0) - shared, -np.maximum(predictor, 0) - shared

    def log_density(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        log_density = -np.abs(predictor) - 2 * _log_total(predictor)
        return log_density, -np.tanh(predictor / 2), -2 * np.exp(log_density)

    def binomial(self, predictor: Floats, successes: Floats, failures: Floats) -> Expansion:
        """In closed form, which takes one exponential where the general way takes six."""
        value, score, rarer = _closed_form(predictor, successes, failures)
        weight = np.maximum((successes + failures) * rarer * (1 - rarer), LEAST_WEIGHT)
        return Expansion(value, score, weight, np.copysign(weight, predictor) * (2 * rarer - 1))

    def binomial_scores(
        self, predictor: Floats, successes: Floats, failures: Floats
    ) -> tuple[Floats, Floats]:
        return _closed_form(predictor, successes, failures)[:2]


def _log_total(predictor: Floats) -> Floats:
    """Minus the log of the likelier outcome's chance. SciPy's `log_expit` takes several times as long."""
    return np.log1p(np.exp(-np.abs(predictor)))


def _closed_form(predictor: Floats, successes: Floats, failures: Floats) -> tuple[Floats, Floats, Floats]:
    """The log likelihood, the score and the chance of the less likely outcome.

    NumPy's exponentials and logs take many numbers at once, and one compiled loop does the rest.
    """
    rows = predictor.shape[-1]
    predictors = np.ascontiguousarray(predictor).reshape(prod(predictor.shape[:-1]), rows)
    if len(successes) != rows:
        successes, failures = successes.repeat(rows), failures.repeat(rows)
    odds = np.copysign(predictors, -1.0)
    np.exp(odds, out=odds)  # of the less likely outcome, so nothing overflows or cancels
    logs, score = np.log1p(odds), np.empty(odds.shape)
    _from_odds(predictors, successes, failures, logs, score, odds)
    return logs.reshape(predictor.shape), score.reshape(predictor.shape), odds.reshape(predictor.shape)


@kernel
def _from_odds(
    predictors: Floats, successes: Floats, failures: Floats, logs: Floats, score: Floats, odds: Floats
) -> None:
    """`logs` become log likelihoods, and `odds` chances."""
    for node in range(len(predictors)):
        for row in range(len(successes)):
            predictor, success, failure = predictors[node, row], successes[row], failures[row]
            seen, side = (failure, -1.0) if predictor > 0 else (success, 1.0)
            rarer = odds[node, row] / (1 + odds[node, row])
            logs[node, row] = -((success + failure) * logs[node, row] + seen * abs(predictor))
            score[node, row], odds[node, row] = side * (seen - (success + failure) * rarer), rarer


LINK = Logit()
