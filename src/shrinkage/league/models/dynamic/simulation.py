"""Joint draws of the margins of games to come.

Each game has a normal score, made of its balance and of luck, which is mapped to the same quantile of its
forecast margin. So every sport is played alike, and a game that is played today follows its forecast.
"""

from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from shrinkage.core.arrays import Floats
from shrinkage.league.models.dynamic.counts import rates
from shrinkage.league.models.dynamic.snapshot import Snapshot
from shrinkage.league.models.dynamic.state import Games

# The teams' strengths move this many times.
STAGES = 6
# Normal scores within this reach of zero are rounded into so many steps.
REACH, STEPS = 4.5, 2048


def root(cov: Floats) -> Floats:
    """The symmetric root. Eigenvectors alone turn with the last bits, and would change a seed's draws."""
    values, vectors = np.linalg.eigh(cov)
    return vectors * np.sqrt(values.clip(0)) @ vectors.T


class Margins:
    """Each game is `years` after the last result."""

    def __init__(self, snapshot: Snapshot, games: Games, years: Floats) -> None:
        prospects, dispersion = snapshot.prospects(games), snapshot.scoring.dispersion
        scores = snapshot.scoring.scores(prospects)
        quantiles = ndtr((np.arange(STEPS) + 0.5) * 2 * REACH / STEPS - REACH)
        found = [scores.margins[np.searchsorted(own[:-1], quantiles)] for own in scores.p_margin.cumsum(1)]
        self.table, self.starts = (
            np.concatenate(found).astype(np.int16),
            STEPS * np.arange(len(found))[:, None],
        )

        # The score, counted in steps, gains `slope` for each unit of balance.
        variance = scores.p_margin @ scores.margins**2 - scores.forecast.goal_difference**2
        slope = (
            rates(prospects.balance, prospects.pace).sum(0) / 2 * np.sqrt(dispersion / variance.clip(1e-6))
        )
        slope = np.minimum(slope, 1 / np.sqrt(prospects.balance_variance))
        luck = np.sqrt((1 - slope**2 * prospects.balance_variance).clip(0))
        self.slope, self.luck = (STEPS / (2 * REACH) * np.stack([slope, luck])[..., None]).astype(np.float32)
        self.hosted = games.hosted.astype(np.float32)[:, None]

        self.root = root(snapshot.balance.cov).astype(np.float32)
        moved = snapshot.drift(years)
        stage = np.argsort(np.argsort(moved, kind="stable")) * min(STAGES, len(moved)) // len(moved)
        reached = np.bincount(stage, moved) / np.bincount(stage)
        self.steps = np.sqrt(np.diff(reached, prepend=0).clip(0)).astype(np.float32)[:, None, None]
        self.hosts, self.visitors = stage * (len(self.root) - 1) + games.sides.T

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """(games, size)."""
        errors = self.root @ rng.standard_normal((len(self.root), size), "f")
        drift = self.steps * rng.standard_normal((len(self.steps), len(errors) - 1, size), "f")
        for earlier, later in pairwise(drift):
            later += earlier
        effects = (errors[1:] + drift).reshape(-1, size)
        score = self.slope * (self.hosted * errors[0] + effects[self.hosts] - effects[self.visitors])
        score += self.luck * rng.standard_normal(score.shape, "f") + STEPS / 2
        return self.table[self.starts + score.clip(0, STEPS - 1).astype(np.intp)].astype(np.float32)
