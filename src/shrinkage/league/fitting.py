"""A model fitted to a season so far, and what it says of the rest."""

import datetime
import re
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.columns import Columns
from shrinkage.display.summary import Summary
from shrinkage.errors import ShrinkageError, counted, listing
from shrinkage.estimates import Estimates
from shrinkage.league import table
from shrinkage.league.folds import played_dates
from shrinkage.league.models import choose
from shrinkage.league.outcomes import DRAW_THRESHOLD, check_threshold, margins, with_forecast
from shrinkage.league.protocol import Cutoff
from shrinkage.league.reading import read
from shrinkage.league.schedule import Season, unlisted
from shrinkage.uncertainty import Positions, Seed, generator

SIMULATIONS = 10_000
MOST_SIMULATIONS = 1_000_000
ODDS = ["p_title", "p_top", "p_relegation"]


def fit(games: Any, model: str | None = None, as_of: Any = None) -> "LeagueFit":
    """Rate a league's teams from the season so far.

    Parameters
    ----------
    games : table, path, or a list of them
        Results and fixtures, as `read` takes or returns them.
    model : {"home-away", "home-away-map", "home-only", "home-only-map"}, optional
        By default "home-away-map" if the games include an earlier season, and otherwise "home-away".
    as_of : date, or text such as "2017-01-31", optional
        Use only the games before this day. Later results become fixtures.

    Examples
    --------
    >>> import shrinkage as sh
    >>> model = sh.league.fit(sh.example(), as_of="2017-01-01")
    >>> model.standings().index[0]
    'Chelsea'
    """
    return LeagueFit(read(games), model, None if as_of is None else _day(as_of))


class LeagueFit:
    """What `league.fit` returns.

    Attributes
    ----------
    name : str
        The model.
    season : int
        The season under way, or the next one if that is over and the games list another.
    teams : Index
    n_played : int
        The season's games that the fit used.
    forecaster
        The model's own estimates: `home_advantage`, `variances`, and the `MixedFit` as `mixed`.
    notes : list of str
        What a reader should know, such as fixtures that were inferred.
    """

    def __init__(self, games: pd.DataFrame, model: str | None, as_of: pd.Timestamp | None) -> None:
        known = ~np.isnan(margins(games))
        if as_of is not None:
            known &= played_dates(games, known, "as_of") < as_of.to_datetime64()
        season = Season(games, _current_season(games, known))
        cutoff = Cutoff(season.year, season.teams, known)
        chosen = choose(model, games, [cutoff])
        self.forecaster = next(chosen.walk(games, [cutoff]))
        self.name, self.season, self.teams, self.as_of = chosen.name, season.year, season.teams, as_of

        own, done, added = games.iloc[season.rows], known[season.rows], unlisted(games, season)
        goals = (own[side].to_numpy(float)[done] for side in ("home_goals", "away_goals"))
        self._table = table.tally(len(self.teams), season.home[done], season.away[done], *goals)
        self._home = np.append(season.home[~done], added.home)
        self._away = np.append(season.away[~done], added.away)
        self._dates = own["date"][~done].reset_index(drop=True)
        self._doubt, self.n_played = added.doubt, int(done.sum())
        self.notes = [*games.attrs.get("notes", []), *self.forecaster.notes, *filter(None, [added.note])]

    def ratings(self, level: float = 0.95) -> Estimates:
        """Each team's strength, with an interval of this coverage.

        A rating is the home effect plus the away effect: the goals by which the team would beat an average
        one over a game at each ground.
        """
        return self.forecaster.ratings(level)

    def predict(self, fixtures: Any = None, draw_threshold: float = DRAW_THRESHOLD) -> pd.DataFrame:
        """Forecast games.

        Parameters
        ----------
        fixtures : table with `home` and `away`, optional
            By default, the season's unplayed games. A team from outside the season gets the prior, and is
            named in the result's `attrs["notes"]`.
        draw_threshold : float
            The pick is a draw if the expected goal difference is no further than this from zero.

        Returns
        -------
        DataFrame
            A row per game: goal_difference (home minus away), p_home, p_draw, p_away, and the pick, which
            is "home", "draw" or "away".
        """
        check_threshold(draw_threshold)
        notes = []
        if fixtures is None:
            if not len(self._home):
                self._require_schedule()
            home, away = self._home, self._away
            games = pd.DataFrame({"home": self.teams[home], "away": self.teams[away]})
            games.insert(0, "date", self._dates)
            notes += [f"{self._doubt}, so there may be more fixtures than these."] if self._doubt else []
        else:
            games = _fixtures(Columns(fixtures))
            home, away = self._positions(games["home"]), self._positions(games["away"])
            if new := list(dict.fromkeys([*games["home"][home < 0], *games["away"][away < 0]])):
                notes.append(f"Not in season {self.season}, and so rated as average: {listing(new)}.")
        result = with_forecast(games, self.forecaster.forecast(home, away), draw_threshold)
        result.attrs = {"notes": notes}
        return result

    def standings(
        self, top: int = 4, relegated: int = 3, *, simulations: int = SIMULATIONS, rng: Seed = 0
    ) -> pd.DataFrame:
        """The projected final table, at three points for a win and one for a draw.

        Parameters
        ----------
        top, relegated : int
            The places at each end that `p_top` and `p_relegation` count.
        simulations : int
            About how often to play the remaining games, each time with a joint draw of the ratings.
        rng : int or Generator

        Returns
        -------
        DataFrame
            A row per team, best first: rank; played, points and goal_difference so far; expected_points
            and expected_goal_difference at the end; p_title, p_top and p_relegation.
        """
        _check_count("top", top, 0, 10_000)
        _check_count("relegated", relegated, 0, 10_000)
        _check_count("simulations", simulations, 1, MOST_SIMULATIONS)
        self._require_schedule()
        now, games, rng = self._table, (self._home, self._away), generator(rng)
        final = table.project(now, *games, self.forecaster.forecast(*games))
        if len(self._home):
            drawn = self.forecaster.simulate(*games, simulations, rng)
            places = table.simulated_places(now, *games, drawn, rng)
        else:
            places = table.places(*now.order_by)
        ends = places[:, :1], places[:, :top], places[:, ::-1][:, :relegated]
        columns = {
            "rank": (table.places(*final.order_by) > 0).argmax(1) + 1,
            **{name: getattr(now, name).astype(int) for name in ("played", "points", "goal_difference")},
            "expected_points": final.points,
            "expected_goal_difference": final.goal_difference,
            **{name: end.sum(1).clip(max=1) for name, end in zip(ODDS, ends, strict=True)},
        }
        return pd.DataFrame(columns, self.teams).sort_values("rank", kind="stable")

    @property
    def facts(self) -> list[str]:
        """Short lines that describe the season and the model."""
        left = "" if self._doubt else f", {len(self._home):,} left"
        when = "" if self.as_of is None else f" as of {self.as_of.date()}"
        return [
            f"Season {self.season}{when}: {len(self.teams)} teams, {counted(self.n_played, 'game')} "
            f"played{left}",
            ". ".join([f"Model {self.name}", *self.forecaster.facts]),
        ]

    def summary(self, standings: pd.DataFrame | None = None, top: int = 4, relegated: int = 3) -> Summary:
        """The standings in brief, or the ratings where the remaining games are not known."""
        if self._doubt:
            ratings = self.ratings().summary()
            return Summary(ratings.title, self.facts, ratings.tables, [*self.notes, self._unknown_schedule])
        full = self.standings(top, relegated) if standings is None else standings
        brief = full.reset_index().rename(columns={"rank": "#", "points": "pts"})
        if not len(self._home):
            final = brief[["#", "team", "played", "goal_difference", "pts"]]
            return Summary("Final table", self.facts[:1], {"": final}, self.notes)
        brief["projected"] = brief["expected_points"].round().astype(int)
        key = (
            "projected: expected points at the end of the season. p_: the chance of finishing first, in "
            f"the top {top} and in the bottom {relegated}."
        )
        shown = brief[["#", "team", "played", "pts", "projected", *ODDS]]
        return Summary("Projected final table", self.facts, {"": shown}, [key, *self.notes])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def _unknown_schedule(self) -> str:
        return (
            f"{self._doubt}, and the remaining games cannot be inferred. Add a file with all the fixtures; "
            "ratings do not need them."
        )

    def _require_schedule(self) -> None:
        if self._doubt:
            raise ShrinkageError(self._unknown_schedule)

    def _positions(self, names: pd.Series) -> Positions:
        loose = {_plain(team): at for at, team in enumerate(self.teams)}
        exact = self.teams.get_indexer(names)
        return np.where(exact >= 0, exact, np.array([loose.get(_plain(n), -1) for n in names], np.intp))


def _plain(name: object) -> str:
    return " ".join(str(name).casefold().split())


def _fixtures(columns: Columns) -> pd.DataFrame:
    names = ["date"] * ("date" in columns) + ["home", "away"]
    games = pd.DataFrame({name: columns[name].array for name in names}, columns.index)
    if (blank := games[["home", "away"]].isna().any(axis=1).to_numpy()).any():
        raise ShrinkageError(f"A team is missing in {columns.rows(blank)}. Name it, or remove the row.")
    if (same := np.array([_plain(a) == _plain(b) for a, b in games[["home", "away"]].to_numpy()])).any():
        raise ShrinkageError(f"A team plays itself in {columns.rows(same)}. Correct the names.")
    return games


def _current_season(games: pd.DataFrame, known: np.ndarray) -> int:
    seasons = games["season"].to_numpy()
    if not known.any():
        return int(seasons.min())
    latest = seasons[known].max()
    own, dates = seasons == latest, games["date"]
    ahead = own & ~known & ~(dates < dates[own & known].max()).to_numpy()
    return int(latest if ahead.any() or latest == seasons.max() else seasons[seasons > latest].min())


def _day(value: Any) -> pd.Timestamp:
    """Text must have the year first, since 03/04/2024 could be either of two days."""
    is_date = isinstance(value, datetime.date | np.datetime64)
    if is_date or (isinstance(value, str) and re.match(r"\s*\d{4}[-/.]\d\d?[-/.]\d", value)):
        day = pd.to_datetime(value, errors="coerce")
        if not pd.isna(day):
            return day.tz_localize(None).normalize()
    raise ShrinkageError(f"The as-of date must be a real day, written as 2017-01-31, not {value!r}.")


def _check_count(name: str, value: Any, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ShrinkageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
