"""The season as it stands: its sport, each table's totals, and the fixtures that are left."""

from typing import Any

import pandas as pd

from shrinkage.league.season.current import Race, SeasonState
from shrinkage.league.season.formats import Unlisted
from shrinkage.league.season.sport import Sport
from shrinkage.league.season.table import Results, TeamRecords
from shrinkage.storage.checks import number, numbers, positions, texts

RECORDS = ("wins", "ties", "losses", "overtime_wins", "overtime_losses", "goals_for", "goals_against")
RESULTS = ("home", "away", "home_goals", "away_goals", "overtime")


def describe_season(season: SeasonState, rows: bool) -> dict[str, Any]:
    sport = season.sport
    return {
        "year": season.year,
        "teams": season.teams,
        "sport": {
            "scores": sport.scores,
            "has_draws": sport.draws,
            "counts_wins": sport.counts_wins,
            "overtime_share": sport.overtime,
        },
        "games_played": season.n_played,
        "today": season.today,
        "fixtures": season.fixtures,
        "tables": [_describe_table(race, rows) for race in season.races],
        "all_playoffs": season.all_playoffs,
    }


def restore_season(stored: dict[str, Any]) -> SeasonState:
    sport, fixtures = stored["sport"], stored["fixtures"]
    _sides(fixtures, stored["teams"])
    if fixtures["date"].dtype.kind != "M" or fixtures["neutral"].dtype != bool:
        raise ValueError("not fixtures")
    return SeasonState(
        year=int(stored["year"]),
        teams=stored["teams"],
        sport=Sport(
            str(sport["scores"]),
            bool(sport["has_draws"]),
            bool(sport["counts_wins"]),
            number(sport["overtime_share"]),
        ),
        n_played=int(stored["games_played"]),
        today=pd.Timestamp(stored["today"]),
        fixtures=fixtures,
        races=[_restore_table(table, fixtures, stored["teams"]) for table in stored["tables"]],
        all_playoffs=bool(stored["all_playoffs"]),
    )


def _describe_table(race: Race, rows: bool) -> dict[str, Any]:
    return {
        "division": race.name,
        "teams": race.teams,
        "totals": {name: getattr(race.records, name) for name in RECORDS},
        "fixtures": race.games_left,
        "note": race.added.note,
        "why_fixtures_are_unknown": race.added.doubt,
        "relegation": race.relegation,
        "results": {name: getattr(race.so_far, name) for name in RESULTS} if rows else None,
    }


def _restore_table(stored: dict[str, Any], fixtures: pd.DataFrame, everyone: pd.Index) -> Race:
    teams, results, own = stored["teams"], stored["results"], positions(stored["fixtures"], len(fixtures))
    positions(everyone.get_indexer(teams), len(everyone))
    return Race(
        name=str(stored["division"]),
        teams=teams,
        records=TeamRecords(**{name: numbers(stored["totals"][name], len(teams)) for name in RECORDS}),
        so_far=None if results is None else _restore_results(results, len(teams)),
        games_left=own,
        left=_sides(fixtures.iloc[own], teams),
        added=Unlisted(note=_sentence(stored["note"]), doubt=_sentence(stored["why_fixtures_are_unknown"])),
        relegation=bool(stored["relegation"]),
    )


def _restore_results(stored: dict[str, Any], teams: int) -> Results:
    games = len(positions(stored["home"], teams))
    positions(stored["away"], teams)
    return Results(**{name: numbers(stored[name], games) for name in RESULTS})


def _sentence(stored: Any) -> str | None:
    return None if stored is None else texts([stored])[0]


def _sides(fixtures: pd.DataFrame, teams: pd.Index) -> Any:
    return tuple(positions(teams.get_indexer(fixtures[side]), len(teams)) for side in ("home", "away"))
