"""Each division's projected table and finishing positions, or the reason that it has none."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from shrinkage.core.arguments import Seed, generator, whole_number
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, unknown
from shrinkage.core.threads import one_thread
from shrinkage.league.models.protocol import Forecaster
from shrinkage.league.reading.league import TeamNames
from shrinkage.league.reading.schema import flagged
from shrinkage.league.season.current import Race, SeasonState
from shrinkage.league.season.projection import USUALLY_RELEGATED, Projection, project
from shrinkage.league.season.table import Rules
from shrinkage.tables.spelling import folded

SIMULATIONS = 10_000
MOST_SIMULATIONS = 1_000_000
TIE_BREAKS = ["goal-difference", "head-to-head"]
UNKNOWN_GAMES = (
    "{}, and the remaining games cannot be inferred. Add a file with all the fixtures; ratings do not need "
    "them. If the list is the whole season, give --schedule complete (in Python, schedule='complete')."
)
NO_TABLE = (
    "Season {} has no single table, since its teams come and go or play in separate groups. Ratings and "
    "forecasts of games need none."
)
NO_GAMES = (
    "{} needs the games, and this fit was saved without them. Fit again, or save with rows=True "
    "(--save-rows)."
)
ALL_PLAYOFFS = (
    "Season {} has no table, since every game is marked as a play-off. If that is wrong, give a 'playoff' "
    "column with 0 for the regular season."
)


class Playing(NamedTuple):
    """How to play the season out: the options that `LeagueFit.standings` and `positions` share."""

    division: str | None
    points_per_win: int | None
    deductions: Mapping[str, int] | None
    tie_break: str
    simulations: int
    seed: Seed


class Outlook:
    """`divisions` come strongest first. `doubts` say whose remaining games are unknown, and why."""

    def __init__(self, names: TeamNames, season: SeasonState, forecaster: Forecaster) -> None:
        self._names, self._season, self._forecaster, self._races = names, season, forecaster, season.races
        if len(season.races) > 1:
            strengths = pd.Series(forecaster.strengths, season.teams)
            self._races = sorted(season.races, key=lambda race: -round(strengths[race.teams].mean(), 1))
        self.divisions = [race.name for race in self._races if race.name]
        self.notes = [_about(race, race.added.note) for race in self._races if race.added.note]
        self.doubts = [_about(race, race.added.doubt) for race in self._races if race.added.doubt]
        self._projected: dict[str, tuple[Any, Projection]] = {}

    def standings(self, playing: Playing, top: int, relegated: int | None, level: float) -> pd.DataFrame:
        projections = self._project(playing)
        down = USUALLY_RELEGATED if relegated is None else relegated
        tables = []
        for projection in projections:
            applies = relegated is not None or projection.race.relegation
            tables.append(projection.standings(self._season.sport, top, down if applies else None, level))
            if self.divisions:
                tables[-1].insert(0, "division", projection.race.name)
        result = pd.concat(tables)
        taken = ", ".join(f"{points} from {team}" for team, points in (playing.deductions or {}).items())
        notes = [f"Points deducted: {taken}."] if taken else []
        if playing.division is None:
            notes += [f"{doubt}, so it has no table." for doubt in self.doubts]
        result.attrs = {
            "level": level,
            "relegated": down,
            "counts": "wins" if projections[0].rules.counts_wins else "points",
            "finished": [one.race.name for one in projections if not len(one.race.games_left)],
            "notes": notes,
        }
        return result

    def positions(self, playing: Playing) -> pd.DataFrame:
        return pd.concat([projection.positions() for projection in self._project(playing)]).fillna(0.0)

    def _project(self, playing: Playing) -> list[Projection]:
        division, points_per_win, deductions, tie_break, simulations, seed = playing
        if points_per_win is not None:
            points_per_win = int(whole_number(points_per_win, "points_per_win", 1, 100))
        whole_number(simulations, "simulations", 1, MOST_SIMULATIONS)
        if not (isinstance(tie_break, str) and tie_break in TIE_BREAKS):
            raise unknown("tie-break", tie_break, TIE_BREAKS)
        races = self._known_races(division)
        rules = self._season.sport.rules(points_per_win, tie_break == "head-to-head")
        if rules.head_to_head and any(race.so_far is None for race in races):
            raise ShrinkageError(NO_GAMES.format("The head-to-head tie-break"))
        deducted = pd.Series(self._names.deducted(deductions, self._season.teams), self._season.teams)
        return [
            self._project_one(race, rules, deducted[race.teams].to_numpy(), simulations, seed)
            for race in races
        ]

    @one_thread()
    def _project_one(
        self, race: Race, rules: Rules, deducted: Floats, simulations: int, seed: Seed
    ) -> Projection:
        # Printing, the standings and the positions all ask for the same seasons.
        asked, last = (rules, deducted.tolist(), simulations, seed), self._projected.get(race.name)
        if isinstance(seed, int) and last and last[0] == asked:
            return last[1]
        rng = generator(seed)
        margins: Iterable[Floats] = ()
        home, away = (side[race.games_left] for side in self._season.left)
        neutral = flagged(self._season.fixtures, "neutral")[race.games_left]
        if len(home):
            margins = self._forecaster.simulate(
                home, away, self._season.years_ahead(race, rng), simulations, rng, neutral
            )
        projection = project(
            race, rules, deducted, self._forecaster.forecast(home, away, neutral), margins, rng
        )
        if isinstance(seed, int):
            self._projected[race.name] = asked, projection
        return projection

    @property
    def unknown_schedule(self) -> str | None:
        if not self._races:
            return (ALL_PLAYOFFS if self._season.all_playoffs else NO_TABLE).format(self._season.year)
        return UNKNOWN_GAMES.format(". ".join(self.doubts)) if len(self.doubts) == len(self._races) else None

    def _known_races(self, division: Any) -> list[Race]:
        """The named division, or all whose remaining games are known. There must be one."""
        if self.unknown_schedule:
            raise ShrinkageError(self.unknown_schedule)
        if division is None:
            return [race for race in self._races if not race.added.doubt]
        if not self.divisions:
            raise ShrinkageError("The games have only one division. Leave the division out.")
        race = next((race for race in self._races if folded(race.name) == folded(str(division))), None)
        if race is None:
            raise unknown("division", division, self.divisions)
        if race.added.doubt:
            raise ShrinkageError(UNKNOWN_GAMES.format(_about(race, race.added.doubt)))
        return [race]


def _about(race: Race, sentence: str) -> str:
    return f"{race.name}: {sentence}" if race.name else sentence
