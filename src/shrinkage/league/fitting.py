"""Check what `fit` is given, and fit a model to the season so far."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError, unknown
from shrinkage.core.progress import progress
from shrinkage.league.markets import usual_total
from shrinkage.league.models.choice import choose
from shrinkage.league.models.protocol import Cutoff
from shrinkage.league.reading import read
from shrinkage.league.reading.league import League, TeamNames
from shrinkage.league.reading.schema import team_codes
from shrinkage.league.result import FitParts, FittedGames, LeagueFit
from shrinkage.league.season.current import CurrentSeason, against_guests, current_year
from shrinkage.league.season.formats import SCHEDULES
from shrinkage.league.season.outcomes import margins
from shrinkage.tables.dates import YEAR_FIRST, as_moment


def fit(
    games: Any,
    model: str | None = None,
    as_of: Any = None,
    *,
    signals: Iterable[str] | None = None,
    schedule: str = "auto",
    new_teams: Iterable[str] = (),
) -> LeagueFit:
    """Rate a league's teams from the season so far.

    Parameters
    ----------
    games : table, path, or a list of them
        Results and fixtures, as `read` takes or returns them.
    model : {"dynamic", "home-away", "home-away-map", "home-only", "home-only-map"}, optional
        By default "dynamic", for every sport.
    as_of : date, or text such as "2017-01-31", optional
        Use only the games before this day. Later results become fixtures.
    signals : list of str, optional
        What the dynamic model reads besides "goals": "shots", "xg", "odds". By default, all there are.
    schedule : {"auto", "complete", "double-round-robin"}
        Whether the games list the whole season, or each team is to host every other once. By default the
        games must show which, or there is no projected table.
    new_teams : list of str
        Teams with no games that fixtures may name. Any other unknown name is refused.

    Examples
    --------
    >>> import shrinkage as sh
    >>> model = sh.league.fit(sh.example(), as_of="2017-01-01")
    >>> model.standings().index[0]
    'Chelsea'
    """
    if not (isinstance(schedule, str) and schedule in SCHEDULES):
        raise unknown("schedule", schedule, SCHEDULES)
    day = None if as_of is None else _day(as_of)
    return _fitted(League.of(read(games)), model, day, signals, schedule, _names(new_teams))


def _fitted(
    league: League,
    model: str | None,
    as_of: pd.Timestamp | None,
    signals: Any,
    schedule: str,
    new_teams: list[str],
) -> LeagueFit:
    games = league.games
    names = TeamNames([*team_codes(games)[2], *new_teams], league.aliases)
    known = ~np.isnan(margins(games))
    if as_of is not None:
        known &= games["date"].to_numpy() < as_of.to_datetime64()
    if (guests := against_guests(games, current_year(games, known))).any():
        games, known = games[~guests].reset_index(drop=True), known[~guests]
    season = CurrentSeason(games, known, schedule)
    cutoff = Cutoff(season.year, season.teams, known)
    chosen = choose(model, games, [cutoff], signals)
    with progress("Fitting"):
        forecaster = next(chosen.walk(games, [cutoff]))
    parts = FitParts(
        model=chosen.name,
        forecaster=forecaster.kept(),
        season=season.state(),
        names=names,
        as_of=as_of,
        last_played=games["date"][known].max(),
        usual_total=usual_total(games[known]),
        reading_notes=league.notes,
        guest_games=int(guests.sum()),
        source=FittedGames(games, known, chosen),
    )
    return LeagueFit(parts)


def _names(teams: Any) -> list[str]:
    if isinstance(teams, str):
        return [teams]
    if not isinstance(teams, Iterable | None):
        raise ShrinkageError(f"new_teams must be a list of names, not {teams!r}.")
    return [] if teams is None else list(map(str, teams))


def _day(value: Any) -> pd.Timestamp:
    moment = as_moment(value, YEAR_FIRST)
    if moment is None or moment is pd.NaT:
        raise ShrinkageError(f"The as-of date must be a real day, written as 2017-01-31, not {value!r}.")
    return moment.tz_localize(None).normalize()
