"""A model fitted to a season so far, and what it says of the rest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from shrinkage.core.arguments import Seed, tail_area, whole_number
from shrinkage.core.arrays import Integers, Mask
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.core.progress import progress
from shrinkage.display.summary import Summarised, Summary
from shrinkage.estimates.result import Estimates
from shrinkage.league import markets
from shrinkage.league.evaluation.folds import weekly
from shrinkage.league.markets import USUAL_HANDICAP, USUAL_TOTAL
from shrinkage.league.models.protocol import Forecaster, Model
from shrinkage.league.models.scores import required
from shrinkage.league.outlook import NO_GAMES, SIMULATIONS, Outlook, Playing
from shrinkage.league.reading.league import TeamNames, read_fixtures
from shrinkage.league.reading.schema import flagged
from shrinkage.league.season.current import SeasonState
from shrinkage.league.season.outcomes import DRAW_THRESHOLD, check_threshold, with_forecast
from shrinkage.league.season.schedule import Season
from shrinkage.league.season.wording import in_brief


class FittedGames(NamedTuple):
    """The `games` of every season, those whose results were `known`, and the `model` that read them."""

    games: pd.DataFrame
    known: Mask
    model: Model


class FitParts(NamedTuple):
    """All that a `LeagueFit` holds. One that was saved without its rows has no `source`."""

    model: str
    forecaster: Forecaster
    season: SeasonState
    names: TeamNames
    as_of: pd.Timestamp | None
    last_played: pd.Timestamp
    usual_total: float
    reading_notes: list[str]
    guest_games: int
    source: FittedGames | None


def parts_of(fit: "LeagueFit") -> FitParts:
    return fit._parts


class LeagueFit(Summarised):
    """What `league.fit` returns.

    Attributes
    ----------
    name : str
        The model.
    season : int
        The season under way, or the next one if that is over and the games list another.
    as_of : Timestamp or None
        Only the results before this day were used.
    teams : Index
    divisions : list of str
        Those that have a table, the strongest first. Empty unless the games have several.
    sport
        What the results show: the word for its `scores`, and whether it has `draws`.
    n_played, n_left : int
        The season's games that the fit used, and its unplayed ones, listed or inferred.
    last_played : Timestamp
        The date of the latest result that the fit used, or NaT.
    usual_total : float
        The default line of totals: 2.5 in football, and otherwise the half point nearest the latest totals.
    forecaster
        The model's own estimates: `home_advantage`; the dynamic model's `attack`, `defence`, `goals_per_game`
        and `draw_factor`; the others' `variances`, and their `MixedFit` as `mixed`.
    notes : list of str
        What a reader should know, such as fixtures that were inferred.
    """

    def __init__(self, parts: FitParts) -> None:
        self._parts, self._current, self._names = parts, parts.season, parts.names
        self.name, self.forecaster, self.as_of = parts.model, parts.forecaster, parts.as_of
        self.season, self.teams, self.sport = parts.season.year, parts.season.teams, parts.season.sport
        self.n_played, self.n_left = parts.season.n_played, len(parts.season.fixtures)
        self.last_played, self.usual_total = parts.last_played, parts.usual_total
        self._outlook = Outlook(parts.names, parts.season, self.forecaster)
        self.divisions = self._outlook.divisions
        self.notes = [*parts.reading_notes, *self.forecaster.notes, *self._outlook.notes]
        if parts.guest_games:
            self.notes.append(f"Left out {counted(parts.guest_games, 'play-off game')} with an outside team.")

    def ratings(self, level: float = 0.95) -> Estimates:
        """Each team's strength, with an interval of this coverage.

        A rating is the goals by which the team would beat an average one over a game at each ground. The
        table splits it into attack and defence or, in the paper's models, into home and away effects.
        """
        return self.forecaster.ratings(level)

    def predict(
        self,
        fixtures: Any = None,
        draw_threshold: float = DRAW_THRESHOLD,
        *,
        total: float | str = USUAL_TOTAL,
    ) -> pd.DataFrame:
        """Forecast games.

        Parameters
        ----------
        fixtures : table with `home`, `away` and perhaps `neutral` and prices, optional
            By default, the season's unplayed games. A team from an earlier season or from `new_teams` gets
            the prior, and is named in the result's `attrs["notes"]`.
        draw_threshold : float
            The pick is a draw if the expected goal difference is no further than this from zero.
        total : float
            The line of `p_over`. By default `usual_total`.

        Returns
        -------
        DataFrame
            A row per game: goal_difference (home minus away), p_home, p_draw, p_away, and the pick, which
            is "home", "draw" or "away". The dynamic model adds expected_home, expected_away, p_over and
            p_both_score. Any prices follow.
        """
        check_threshold(draw_threshold)
        games, asked, notes = self._fixtures(fixtures)
        named = games.filter(["date", "division", "home", "away"])
        if asked[2].any():
            named = named.assign(neutral=asked[2])
        scores = self.forecaster.scores(*asked)
        result = with_forecast(
            named, scores.forecast if scores else self.forecaster.forecast(*asked), draw_threshold
        )
        result = markets.with_scores(
            result, games, scores, markets.one_total(markets.or_usual(total, self.usual_total))
        )
        result.attrs = {"notes": notes}
        return result

    def markets(
        self, fixtures: Any = None, totals: Any = USUAL_TOTAL, handicaps: Any = USUAL_HANDICAP
    ) -> pd.DataFrame:
        """Price the result, both teams to score, totals and handicaps.

        Parameters
        ----------
        fixtures : table, optional
            As for `predict`.
        totals, handicaps : number, numbers or None
            Whole, half or quarter lines. A handicap is added to the host's score. Any other line that the
            fixtures have prices for is added. The default total is `usual_total`.

        Returns
        -------
        DataFrame
            A row for each game and bet: its market, selection and line; the `probability` that the stake
            wins, and `p_push` that it is returned; `fair_odds`; the fixtures' `odds`; and `edge`, the
            expected profit at those odds on a stake of one.
        """
        games, asked, notes = self._fixtures(fixtures)
        totals = markets.or_usual(totals, self.usual_total)
        bets = markets.bets(games, required(self.forecaster.scores(*asked)), totals, handicaps)
        result = markets.table(games.drop(columns="season", errors="ignore"), bets)
        result.attrs = {"notes": notes}
        return result

    def scorelines(self, home: str, away: str, *, neutral: bool = False) -> pd.DataFrame:
        """The probability of every score in one game: the host's goals by row, the visitor's by column."""
        _, asked, notes = self._fixtures({"home": [home], "away": [away], "neutral": [neutral]})
        chances = self.forecaster.scorelines(*asked)[0]
        result = pd.DataFrame(chances).rename_axis(index="home_goals", columns="away_goals")
        result.attrs = {"notes": notes}
        return result

    def _fixtures(self, fixtures: Any) -> tuple[pd.DataFrame, tuple[Integers, Integers, Mask], list[str]]:
        """The games; their hosts, visitors and neutral grounds, as the forecaster takes them; and notes."""
        if fixtures is None:
            if self._current.races and not self.n_left and self.unknown_schedule:
                raise ShrinkageError(self.unknown_schedule)
            games, (home, away) = self._current.fixtures, self._current.left
            notes = [f"{doubt}, so there may be more fixtures than these." for doubt in self._outlook.doubts]
        else:
            games = read_fixtures(fixtures)
            home, away, notes = self._sides(games)
        return games, (home, away, flagged(games, "neutral")), notes

    def _sides(self, games: pd.DataFrame) -> tuple[Integers, Integers, list[str]]:
        """The hosts' and visitors' positions, and a note on any team from outside the season."""
        home, away = (self._names.find(games[side], self.forecaster.teams) for side in ("home", "away"))
        new = list(dict.fromkeys([*games["home"][home < 0], *games["away"][away < 0]]))
        if not new:
            return home, away, []
        self._names.check_known(new, self.teams)
        return home, away, [f"Not in season {self.season}, and so given a newcomer's prior: {listing(new)}."]

    @progress("Ratings by week")
    def history(self, level: float = 0.95) -> pd.DataFrame:
        """The ratings as they stood before the season's first game, and after each week with results.

        Returns
        -------
        DataFrame
            A row for each date and team: date, team, estimate, lower, upper. A week's date is that of its
            last result; the first date is the day before the season's first.
        """
        tail_area(level)
        if self._parts.source is None:
            raise ShrinkageError(NO_GAMES.format("The history"))
        games, known, model = self._parts.source
        season = Season(games, self.season)
        folds, dates = list(weekly(games, known, season)), games["date"].iloc[season.rows]
        first = dates.min() if folds or self.as_of is None else self.as_of
        days = [first - pd.Timedelta(days=1), *(dates[fold.tested].max() for fold in folds)]
        fits = [*model.walk(games, [fold.cutoff for fold in folds]), self.forecaster]
        tables = [fit.ratings(level).table[["estimate", "lower", "upper"]] for fit in fits]
        return pd.concat(tables, keys=days, names=["date"]).reset_index()

    def standings(
        self,
        top: int = 4,
        relegated: int | None = None,
        *,
        division: str | None = None,
        points_per_win: int | None = None,
        deductions: Mapping[str, int] | None = None,
        tie_break: str = "goal-difference",
        level: float = 0.8,
        simulations: int = SIMULATIONS,
        rng: Seed = 0,
    ) -> pd.DataFrame:
        """The projected final table.

        Parameters
        ----------
        top, relegated : int
            The places at each end that `p_top` and `p_relegation` count. By default 3 are relegated, unless
            the league shows no sign of relegation.
        division : str, optional
            One of `divisions`. By default all of them, each ranked by itself.
        points_per_win : int, optional
            A draw earns one. By default 3 in football and 2 in hockey, and other sports count wins.
        deductions : mapping, optional
            Points taken from teams, as in ``{"Everton": 8}``.
        tie_break : {"goal-difference", "head-to-head"}
            Teams level on points are parted by goal difference and then goals scored. Head-to-head first
            counts the points, then the goal difference, of the games among them.
        level : float
            The coverage of `points_lower` to `points_upper`.
        simulations : int
            About how often to play the remaining games, each time with a joint draw of the ratings.
        rng : int or Generator

        Returns
        -------
        DataFrame
            A row per team, best first: rank; played, points and goal_difference so far; expected_points,
            points_lower, points_upper and expected_goal_difference at the end; p_title, p_top, p_relegation.
            Outside football also wins, losses, any ties or overtime_losses, and expected_wins. In a table of
            wins, a win is one point and a tie a half. With several divisions, `division` comes first.
        """
        whole_number(top, "top", 0, 10_000)
        if relegated is not None:
            whole_number(relegated, "relegated", 0, 10_000)
        tail_area(level)
        playing = Playing(division, points_per_win, deductions, tie_break, simulations, rng)
        return self._outlook.standings(playing, top, relegated, level)

    def positions(
        self,
        *,
        division: str | None = None,
        points_per_win: int | None = None,
        deductions: Mapping[str, int] | None = None,
        tie_break: str = "goal-difference",
        simulations: int = SIMULATIONS,
        rng: Seed = 0,
    ) -> pd.DataFrame:
        """The probability that each team (row) finishes in each position (column, from 1).

        The options and the order of the teams are those of `standings`, and equal seeds give equal seasons.
        Each team's positions are those of its own division.
        """
        playing = Playing(division, points_per_win, deductions, tie_break, simulations, rng)
        return self._outlook.positions(playing)

    @property
    def facts(self) -> list[str]:
        """Short lines that describe the season and the model."""
        left = "" if self.unknown_schedule or self._outlook.doubts else f", {self.n_left:,} left"
        when = "" if self.as_of is None else f" as of {self.as_of.date()}"
        return [
            f"Season {self.season}{when}: {len(self.teams)} teams, {counted(self.n_played, 'game')} "
            f"played{left}",
            ". ".join([f"Model {self.name}", *self.forecaster.facts]),
        ]

    def summary(
        self, standings: pd.DataFrame | None = None, top: int = 4, relegated: int | None = None
    ) -> Summary:
        """The standings in brief, or the ratings where there are none."""
        if self.unknown_schedule:
            ratings = self.ratings().summary()
            return Summary(ratings.title, self.facts, ratings.tables, [*self.notes, self.unknown_schedule])
        full = self.standings(top, relegated) if standings is None else standings
        return in_brief(full, top, self.facts, [*full.attrs["notes"], *self.notes])

    @property
    def unknown_schedule(self) -> str | None:
        """Why no table can be projected, or None if one can."""
        return self._outlook.unknown_schedule
