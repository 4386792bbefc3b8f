"""A league fit to a document, and back."""

from typing import Any

import pandas as pd

from shrinkage.core.errors import ShrinkageError
from shrinkage.league.models.choice import MODELS
from shrinkage.league.models.dynamic.model import Dynamic
from shrinkage.league.models.dynamic.strengths import Strengths
from shrinkage.league.models.team_effects import TeamEffects
from shrinkage.league.reading.league import TeamNames
from shrinkage.league.result import FitParts, FittedGames, LeagueFit, parts_of
from shrinkage.storage.checks import number, numbers, texts
from shrinkage.storage.league.dynamic import describe_dynamic, restore_dynamic
from shrinkage.storage.league.home_away import describe_home_away, restore_home_away
from shrinkage.storage.league.season import describe_season, restore_season


def describe_league(fit: LeagueFit, rows: bool) -> dict[str, Any]:
    parts = parts_of(fit)
    if rows and parts.source is None:
        raise ShrinkageError("This fit was saved without its games, so it has none to save. Leave out rows.")
    if isinstance(parts.forecaster, Strengths):
        forecaster = describe_dynamic(parts.forecaster)
    else:
        assert isinstance(parts.forecaster, TeamEffects)
        forecaster = describe_home_away(parts.forecaster, rows)
    return {
        "model": parts.model,
        "forecaster": forecaster,
        "season": describe_season(parts.season, rows),
        "known_teams": parts.names.known,
        "aliases": parts.names.aliases,
        "as_of": parts.as_of,
        "last_played": parts.last_played,
        "usual_total": parts.usual_total,
        "reading_notes": parts.reading_notes,
        "guest_games_left_out": parts.guest_games,
        "rows": _describe_games(parts.source) if rows and parts.source else None,
    }


def restore_league(stored: dict[str, Any]) -> LeagueFit:
    season, model = restore_season(stored["season"]), MODELS[stored["model"]]
    restore = restore_dynamic if isinstance(model, Dynamic) else restore_home_away
    parts = FitParts(
        model=model.name,
        forecaster=restore(stored["forecaster"], season.teams),
        season=season,
        names=TeamNames(texts(stored["known_teams"]), dict(stored["aliases"])),
        as_of=None if stored["as_of"] is None else pd.Timestamp(stored["as_of"]),
        last_played=pd.Timestamp(stored["last_played"]),
        usual_total=number(stored["usual_total"]),
        reading_notes=texts(stored["reading_notes"]),
        guest_games=int(stored["guest_games_left_out"]),
        source=None if stored["rows"] is None else _restore_games(stored["rows"], model.name),
    )
    return LeagueFit(parts)


def _describe_games(source: FittedGames) -> dict[str, Any]:
    signals = source.model.signals if isinstance(source.model, Dynamic) else None
    return {"games": source.games, "known": source.known, "signals_asked_for": signals and list(signals)}


def _restore_games(stored: dict[str, Any], name: str) -> FittedGames:
    games, signals = stored["games"], stored["signals_asked_for"]
    model = MODELS[name] if signals is None else Dynamic(tuple(texts(signals)))
    return FittedGames(games, numbers(stored["known"], len(games)), model)
