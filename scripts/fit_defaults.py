"""Fit the dynamic model's defaults for club football to seasons before 2018, and print them.

    python scripts/fit_defaults.py balance|pace|odds|movers|tilts RESULTS.csv... [--steps N]

Each file is one league, and for `movers` has two or more divisions. The defaults came from
football-data.co.uk's Premier League, Championship, Scottish Premiership, Serie A and Ligue 1. Every game is
predicted from those before it: with goals alone, with shots too, and with odds too. The search starts from
the present defaults. Fit `odds` after `balance`: it scores only the seasons that have closing odds.
"""

import argparse
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

import shrinkage as sh
from shrinkage.league.models.dynamic import constants
from shrinkage.league.models.dynamic.counts import GoalCounts, Prospects, Tilts
from shrinkage.league.models.dynamic.readings import fair
from shrinkage.league.models.dynamic.roster import Entrants, changes
from shrinkage.league.models.dynamic.state import Games, State, StateSpace
from shrinkage.league.models.dynamic.tracking import YEAR, GameLog
from shrinkage.league.reading.schema import ODDS

FIRST_READ, FIRST_SCORED, FIRST_CLOSING, LAST = 2002, 2005, 2012, 2017
SIGNAL_SETS = [("goals",), ("goals", "shots"), ("goals", "shots", "odds")]
SIGNAL_OF = {"shots": "shots", "odds": "odds", "news": "odds", "priced_drift": "odds", "priced_shots": "odds"}
# The goal difference says more than the outcome alone, so its error counts too.
MARGIN_WEIGHT = 0.15
# Constants that the data say little about stay near where they start.
PULL, DAMPING = 0.5, 0.2


def named(part: str, fields: str) -> list[str]:
    return [f"{part}.{field}" for field in fields.split()]


FREE = {
    "balance": [
        "level_drift",
        "early",
        *named("lasting", "drift summer"),  # The fit is flat in `kept`: see docs/methods/forecasts.md.
        *named("form", "newcomer drift summer kept"),
        *named("newcomers", "below above recent memory"),
        *named("shots", "weight slope gap.drift gap.summer gap.kept"),
    ],
    "odds": [
        "level_drift",
        "lasting.summer",
        *named("form", "summer kept"),
        "shots.gap.summer",
        "news",
        "priced_drift",
        "priced_shots",
        *named("odds", "weight slope bias_drift gap.newcomer gap.drift gap.summer gap.kept gap.fades"),
    ],
    "movers": named("movers", "promoted relegated memory unsure"),
    "pace": [
        "level_drift",
        *named("lasting", "newcomer summer kept"),
        *named("form", "drift summer"),
        *named("shots", "weight slope gap.drift"),
        "odds.gap.drift",
    ],
}


def moved(value, path: str, step: float):
    """The constants with one moved: a share on the logit scale, a mean as it is, and a size by its log."""
    name, _, rest = path.partition(".")
    old = getattr(value, name)
    if rest:
        new = moved(old, rest, step)
    elif name == "kept":
        new = 1 / (1 + (1 / old - 1) * np.exp(-step))
    else:
        new = (
            old + step / 5
            if isinstance(value, constants.Newcomers | constants.Movers)
            else old * np.exp(step)
        )
    return value._replace(**{name: new})


def rounded(value):
    if isinstance(value, tuple):
        return type(value)(*map(rounded, value))
    return float(f"{value:.3g}") if isinstance(value, float) else value


class Training:
    def __init__(self, path: str, for_odds: bool) -> None:
        games = sh.league.read(path).dropna(subset="home_goals")
        games = games[games["season"].between(FIRST_READ, LAST)].reset_index(drop=True)
        self.rosters = [Entrants.of(games, year) for year in games["season"].unique()]
        self.records = {signals: GameLog(games, signals) for signals in SIGNAL_SETS}
        self.scored = games["season"].to_numpy() >= (FIRST_CLOSING if for_odds else FIRST_SCORED)
        self.goals = games[["home_goals", "away_goals"]].to_numpy()[self.scored]
        margin = self.goals @ [1, -1]
        self.target = np.array([margin > 0, margin < 0], float)
        if for_odds:  # Closing odds are nearly unbiased, so mixing them into the target halves its noise.
            market = fair(games[ODDS].to_numpy()[self.scored].T)[::2]
            self.target = np.where(np.isnan(market), self.target, (self.target + market) / 2)
        self.margin_weight = 0 if for_odds else MARGIN_WEIGHT
        self.arrivals: dict = {}
        self.balance = self.run(constants.BALANCE, SIGNAL_SETS[-1])
        self.pace = {signals: self.run(constants.PACE, signals)[self.scored] for signals in SIGNAL_SETS}

    def run(self, given: constants.Constants, signals: tuple[str, ...]) -> np.ndarray:
        """Each game's predicted mean and variance. The first run also finds where teams came from."""
        record, first = self.records[signals], self.rosters[0]
        read = record.balance if given.sign < 0 else record.pace.exposed(self.balance[:, 0])
        state, before, gone = State.first(StateSpace(given, signals, first)), [], {}
        for roster, following in pairwise([*self.rosters, None]):
            rows = roster.rows
            times = np.append(0, (record.dates[rows] - record.dates[rows[0]]) / YEAR)
            state, predicted = state.after(Games(roster.sides, record.hosted[rows]), times, read.of(rows))
            before.append(predicted)
            if following and roster.year not in self.arrivals:
                places, effects = (
                    roster.places(np.arange(len(rows)), record.goals),
                    state.space.truths(state.mean),
                )
                gone, self.arrivals[roster.year] = changes(roster, following, places, effects[1:], gone)
            if following:
                state = state.next_season(following, self.arrivals[roster.year])
        return np.concatenate(before)

    def prospects(self, given: constants.Constants, signals: tuple[str, ...]) -> Prospects:
        balance, hosted = self.run(given, signals)[self.scored], self.records[signals].hosted[self.scored]
        return Prospects(*balance.T, *self.pace[signals].T, hosted)

    def errors(self, given: constants.Constants, signals: tuple[str, ...]) -> np.ndarray:
        """Rows whose squares are to be small. For the balance, the first two are the RPS's."""
        home, away = self.goals.T
        if given.sign > 0:
            mean, variance = self.run(given, signals)[self.scored].T
            expected = np.exp(mean + variance / 2) * np.cosh(self.balance[self.scored, 0] / 2)
            return (expected - home - away)[None] / 3
        margin, win, _, loss = (
            GoalCounts.first(is_football=True).scores(self.prospects(given, signals)).forecast
        )
        return np.array([*([win, loss] - self.target), self.margin_weight * (margin - home + away)])


def tilts(leagues: list[Training], steps: int) -> Tilts:
    """By the model's own scoring steps, on every league and set of signals at once."""
    cases = [(league, signals) for league in leagues for signals in SIGNAL_SETS]
    games = Prospects(*np.hstack([league.prospects(constants.BALANCE, signals) for league, signals in cases]))
    counts = GoalCounts.first(is_football=True)
    counts = replace(counts, prior_precision=0 * counts.prior_precision)
    for _ in range(steps):
        counts = counts.learnt(games, np.vstack([league.goals for league, _ in cases]), kept=0)
    return Tilts(*counts.tilts.round(3).tolist())


def fit(
    leagues: list[Training], start: constants.Constants, free: list[str], steps: int
) -> constants.Constants:
    """Gauss-Newton steps, halved until they help."""

    @cache
    def errors(given: constants.Constants, signals: tuple[str, ...]) -> np.ndarray:
        return np.hstack([league.errors(given, signals) for league in leagues])

    def at(point: np.ndarray) -> constants.Constants:
        given = start
        for path, step in zip(free, point, strict=True):
            given = moved(given, path, step)
        return given

    def by_signals(point: np.ndarray) -> list[np.ndarray]:
        found = []
        for signals in SIGNAL_SETS:  # A signal not in use keeps its constants, so that the cache answers.
            unused = {name: getattr(start, name) for name, own in SIGNAL_OF.items() if own not in signals}
            found.append(errors(at(point)._replace(**unused), signals))
        return found

    def residuals(point: np.ndarray) -> np.ndarray:
        return np.concatenate([*(part.ravel() for part in by_signals(point)), PULL * point])

    point = np.zeros(len(free))
    for step in range(steps + 1):
        now = residuals(point)
        scores = [f"{np.mean(part[:2] ** 2):.5f}" for part in by_signals(point)]
        print(f"step {step}: sum of squares {now @ now:.2f}; by signals {', '.join(scores)}", flush=True)
        if step < steps:
            slopes = np.array([(residuals(point + 0.02 * unit) - now) / 0.02 for unit in np.eye(len(free))])
            move = -np.linalg.solve(slopes @ slopes.T + DAMPING * np.eye(len(free)), slopes @ now)
            tried = [point + move * share for share in (1, 0.5, 0.25, 0)]
            point = min(tried, key=lambda new: np.sum(residuals(new) ** 2))
    return at(point)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("filter", choices=[*FREE, "tilts"])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--steps", type=int, default=3)
    options = parser.parse_args()
    leagues = [Training(path, options.filter == "odds") for path in options.files]
    if options.filter == "tilts":
        return print(f"FOOTBALL = {tilts(leagues, options.steps)}")
    name = "PACE" if options.filter == "pace" else "BALANCE"
    print(f"{name} = {rounded(fit(leagues, getattr(constants, name), FREE[options.filter], options.steps))}")


if __name__ == "__main__":
    main()
