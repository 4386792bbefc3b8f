"""A backtest's forecasts, and the tables that score them."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import whole_number
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.core.progress import progress
from shrinkage.display.summary import Summarised, Summary
from shrinkage.league import markets
from shrinkage.league.evaluation import betting, scores
from shrinkage.league.evaluation.folds import Fold
from shrinkage.league.evaluation.pools import Pools, pools
from shrinkage.league.evaluation.rankings import ORDERINGS, final_tables
from shrinkage.league.markets import USUAL_HANDICAP, USUAL_TOTAL
from shrinkage.league.models.protocol import NOT_READ, Model
from shrinkage.league.models.scores import Scores, required
from shrinkage.league.reading.league import League
from shrinkage.league.reading.schema import CORE, GOALS, flagged
from shrinkage.league.season.formats import is_over
from shrinkage.league.season.outcomes import (
    DRAW,
    OUTCOMES,
    Forecast,
    check_threshold,
    margins,
    outcome,
    picks,
    with_forecast,
)


class Backtest(Summarised):
    """What `league.backtest` returns.

    Attributes
    ----------
    games : DataFrame
        A row per game predicted: season, date, teams, goals, and the columns of `LeagueFit.predict`.
    name, protocol : str
    draw_threshold : float
        The largest expected goal difference that is picked as a draw.
    signals : list of str
        What the forecasts drew on.
    usual_total : float
        The default line of totals, as for `LeagueFit`.
    notes : list of str
        What a reader should know, such as seasons skipped.
    """

    def __init__(
        self,
        league: League,
        model: Model,
        protocol: str,
        folds: list[Fold],
        threshold: float,
        total: float | str,
        notes: list[str],
    ) -> None:
        self.name, self.protocol, self.draw_threshold = model.name, protocol, threshold
        self.notes = [*league.notes, *notes]
        games = league.games
        self.usual_total = markets.usual_total(games[folds[0].cutoff.known])
        total = markets.one_total(markets.or_usual(total, self.usual_total))
        margin, neutral = margins(games), flagged(games, "neutral")
        self._ordering = ORDERINGS.index(model.ordering)
        seasons = {fold.season.year: fold.season for fold in folds}
        if not is_over(games, last := folds[-1].season.year):
            self.notes.append(f"Season {last} has no final table, so it has no rank scores.")
            del seasons[last]
        tables = final_tables(games, seasons.values())
        rows, forecasts, distributions, baselines = [], [], [], []
        self._ranks: dict[int, list[Floats]] = {}
        unread: list[str] = []
        with progress("Backtest", len(folds)) as advance:
            for fold, fitted in zip(folds, model.walk(games, [fold.cutoff for fold in folds]), strict=True):
                season, tested, unread = fold.season, fold.tested, fitted.unread or unread
                rows.append(season.rows[tested])
                asked = season.home[tested], season.away[tested], neutral[rows[-1]]
                if distribution := fitted.scores(*asked):
                    distributions.append(distribution)
                forecasts.append(distribution.forecast if distribution else fitted.forecast(*asked))
                baselines.append(scores.base_rates(margin[fold.cutoff.known], int(tested.sum())))
                final = tables.get(season.year)
                if final and (ranks := final.foretold(fitted, fold.cutoff.known)):
                    self._ranks.setdefault(season.year, []).extend(ranks)
                advance()
        self.signals = fitted.signals
        if unread:
            self.notes.append(NOT_READ.format(listing(unread)))

        tested_games = games.iloc[np.concatenate(rows)].reset_index(drop=True)
        forecast, baseline = (Forecast(*np.hstack(parts)) for parts in (forecasts, baselines))
        self._scores = Scores.joined(distributions) if distributions else None
        self.games = with_forecast(tested_games.filter([*CORE, "division", "neutral"]), forecast, threshold)
        self.games = markets.with_scores(self.games, tested_games, self._scores, total)
        self.games.attrs = {}
        self._tested, self._margin, self._forecast = tested_games, margins(tested_games), forecast
        self._seasons = tested_games["season"].to_numpy()
        self._goalless = (tested_games[GOALS] == 0).all(axis=1).to_numpy()
        self._model = scores.losses(forecast, self._margin, threshold)
        self._base = scores.losses(baseline, self._margin)
        self._market = scores.losses(scores.market(tested_games), self._margin)
        self._priced = ~np.isnan(self._market[:, 1])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per season, then "overall".

        The model's games, rmsep, rps, log_loss and accuracy; the rank_error and rank_correlation of its
        order against the final table (by projected points for the dynamic model, and by ratings for the
        paper's); base_rps, from the outcomes' earlier frequencies; and market_rps, over the games with odds.
        """
        years = np.unique(self._seasons).tolist()
        rows = [self._row([year]) for year in years] + [self._row(years)]
        return pd.DataFrame(rows, pd.Index([*years, "overall"], name="season"))

    def _row(self, years: list[int]) -> dict[str, float]:
        own = np.isin(self._seasons, years)
        row = scores.averaged(self._model[own])
        row |= dict(zip(scores.RANK_SCORES, self._mean_ranks(years)[self._ordering], strict=True))
        row["base_rps"] = scores.averaged(self._base[own])["rps"]
        if (priced := own & self._priced).any():
            row["market_rps"] = scores.averaged(self._market[priced])["rps"]
        return row

    def _mean_ranks(self, years: Iterable[int]) -> Floats:
        means = [np.mean(self._ranks[year], axis=0) for year in years if year in self._ranks]
        return np.mean(means, axis=0) if means else np.full((len(ORDERINGS), 2), np.nan)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The model's scores beside the base rates' and, on the games that have odds, the market's.

        For the accuracy, each picks its likeliest outcome.
        """
        model = scores.losses(self._forecast, self._margin)
        rows = {"model": model, "base rates": self._base}
        if self._priced.any():
            if not self._priced.all():
                rows["model, games with odds"] = model[self._priced]
            rows["market"] = self._market[self._priced]
        return pd.DataFrame(map(scores.averaged, rows.values()), pd.Index(list(rows), name="forecast"))

    @cached_property
    def rankings(self) -> pd.DataFrame:
        """How well three orderings of the teams foretold the final table, averaged over the forecasts."""
        index = pd.Index(ORDERINGS, name="ordered by")
        return pd.DataFrame(self._mean_ranks(self._ranks), index, scores.RANK_SCORES)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The number of games with each result (row) and pick (column)."""
        cells = 3 * outcome(self._margin) + picks(self._forecast, self.draw_threshold)
        labels = pd.Index(OUTCOMES, name="result"), pd.Index(OUTCOMES, name="pick")
        return pd.DataFrame(np.bincount(cells, minlength=9).reshape(3, 3), *labels)

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """How often each outcome came about, by its forecast probability in `bins` equal ranges.

        Returns
        -------
        DataFrame
            A row for each outcome and range that has games: outcome, p_from, p_to, games, the mean
            `forecast`, the `observed` share, and Wilson's 95% interval for it, `lower` to `upper`.
        """
        chances = self.games[list(Forecast._fields[1:])].to_numpy()
        return scores.calibration(chances, self._margin, whole_number(bins, "bins"))

    def markets(self, totals: Any = USUAL_TOTAL, handicaps: Any = USUAL_HANDICAP) -> pd.DataFrame:
        """As `LeagueFit.markets`, with the share of each stake that `won`, and the `profit` at its odds."""
        totals = markets.or_usual(totals, self.usual_total)
        asked = markets.lines(totals, "totals"), markets.lines(handicaps, "handicaps")
        ended = Scores.certain(self._tested[GOALS].to_numpy(float))
        bets = (markets.bets(self._tested, own, *asked) for own in (required(self._scores), ended))
        return markets.table(self._tested, *bets)

    def market_scores(self, totals: Any = USUAL_TOTAL, handicaps: Any = USUAL_HANDICAP) -> pd.DataFrame:
        """How the forecasts of each bet came out, on every game and then on those that the file prices.

        Returns
        -------
        DataFrame
            A row per bet: the games that settled it, its mean `forecast` and `observed` share of wins, and
            its `brier` score. With prices, also `market_brier`, the `bets` that had an edge, and their mean
            `profit` on a stake of one.
        """
        totals = markets.or_usual(totals, self.usual_total)
        return betting.market_scores(self._tested, required(self._scores), totals, handicaps)

    def thresholds(self, grid: Iterable[float] | None = None) -> pd.DataFrame:
        """For each draw threshold, by default 0 to 1: draws picked, the share of them right, and accuracy."""
        grid = (np.arange(101) / 100).tolist() if grid is None else list(grid)
        result, rows = outcome(self._margin), []
        for threshold in grid:
            check_threshold(threshold)
            pick = picks(self._forecast, threshold)
            drawn = result[pick == DRAW] == DRAW
            rows.append((len(drawn), drawn.mean() if len(drawn) else np.nan, np.mean(pick == result)))
        return pd.DataFrame(
            rows, pd.Index(grid, name="threshold"), ["draws_picked", "draw_accuracy", "accuracy"]
        )

    def best_threshold(self, grid: Iterable[float] | None = None) -> float:
        """The threshold that picks the nearest to as many draws as there were."""
        return float((self.thresholds(grid)["draws_picked"] - np.sum(self._margin == 0)).abs().idxmin())

    def pools(self, goalless: float | None = None) -> Pools:
        """Score the picks as the football pools did. `goalless` replaces the share of draws that were 0-0."""
        if not (goalless is None or (isinstance(goalless, Real) and 0 <= float(goalless) <= 1)):
            raise ShrinkageError(f"goalless must be a share from 0 to 1, not {goalless!r}.")
        share = self._goalless if goalless is None else np.full(len(self._margin), goalless)
        return pools(outcome(self._margin), picks(self._forecast, self.draw_threshold), share.astype(float))

    @property
    def facts(self) -> list[str]:
        """Short lines that describe the test."""
        first, last = self._seasons[0], self._seasons[-1]
        span = f"season {first}" if first == last else f"seasons {first} to {last}"
        facts = [f"Model {self.name}, protocol {self.protocol}: {counted(len(self.games), 'game')} in {span}"]
        if len(self.signals) > 1:
            facts.append(f"From {', '.join(self.signals)} of earlier games")
        return facts

    def summary(self) -> Summary:
        tables = {
            "Games (lower is better, but for the accuracy of each one's likeliest outcome)": self.comparison
        }
        if self._ranks:
            tables["Final tables (error in places)"] = self.rankings
        tables[f"Picks (columns) at a draw threshold of {self.draw_threshold:g}"] = self.confusion
        return Summary("Backtest", self.facts, tables, self.notes)
