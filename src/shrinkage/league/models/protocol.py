"""What `fit` and `backtest` ask of a model. Teams are positions in an index of the season's teams."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.estimates.result import Estimates
from shrinkage.league.models.scores import Scores
from shrinkage.league.season.outcomes import Forecast

NOT_READ = "Left out {} where the results are not football's, since other sports are rated from scores alone."


class Cutoff(NamedTuple):
    """A moment in a season. `known` marks the rows of the games whose results a model may use."""

    season: int
    teams: pd.Index
    known: Mask


class Forecaster(Protocol):
    """A model as it stands at a cutoff."""

    @property
    def teams(self) -> pd.Index:
        """The cutoff's, and then any others that it can forecast."""

    @property
    def strengths(self) -> Floats:
        """The ratings of the cutoff's teams, without their uncertainty."""

    @property
    def signals(self) -> list[str]:
        """What it has drawn on."""

    @property
    def unread(self) -> list[str]:
        """The signals that were asked for, but are not read in this sport."""

    @property
    def facts(self) -> list[str]:
        """Short lines that describe the fit."""

    @property
    def notes(self) -> list[str]:
        """Sentences on anything unusual."""

    def kept(self) -> "Forecaster":
        """The same, in the form that a fit holds and a saved file stores."""

    def forecast(self, home: Integers, away: Integers, neutral: Mask | None = None) -> Forecast:
        """Position -1 is a team from outside the season, which gets the prior."""

    def scores(self, home: Integers, away: Integers, neutral: Mask | None = None) -> Scores | None:
        """None if the model forecasts only the goal difference."""

    def scorelines(self, home: Integers, away: Integers, neutral: Mask | None = None) -> Floats:
        """The probability of each score: (games, home goals, away goals)."""

    def ratings(self, level: float) -> Estimates: ...

    def simulate(
        self,
        home: Integers,
        away: Integers,
        years: Floats,
        count: int,
        rng: np.random.Generator,
        neutral: Mask | None = None,
    ) -> Iterator[Floats]:
        """About `count` joint draws of the games' whole goal differences, some (draws, games) at a time.

        Each game is `years` after the last result.
        """


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def ordering(self) -> str:
        """How the model foretells the final table: by "ratings" or by "projected points"."""

    def can_fit(self, games: pd.DataFrame, cutoff: Cutoff) -> bool:
        """Whether there is enough history. If so, there is at every later cutoff too."""

    def walk(self, games: pd.DataFrame, cutoffs: Iterable[Cutoff]) -> Iterator[Forecaster]:
        """A fit for each cutoff. They come in order of time, so one fit's work may serve the next."""
