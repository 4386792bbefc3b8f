"""The dynamic model: normal beliefs about each game's balance and pace, and how those become scores.

A belief is of the league's level, each team's effect, an outsider's, and then what each division adds to the
home advantage.
"""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.league.models.dynamic.counts import GoalCounts, Tilts
from shrinkage.league.models.dynamic.points import Points
from shrinkage.league.models.dynamic.snapshot import MergedBank, SeasonTotals, Snapshot
from shrinkage.league.models.dynamic.strengths import Strengths
from shrinkage.storage.checks import covariance, number, numbers, positions, texts

TILTS = (
    "draw",
    "narrow",
    "lead",
    "home",
    "margin_surprise",
    "goalless",
    "total",
    "total_surprise",
    "blank",
)


def describe_dynamic(forecaster: Strengths) -> dict[str, Any]:
    snapshot = forecaster.snapshot
    return {
        "teams": snapshot.teams,
        "teams_in_season": snapshot.n_own,
        "balance": _describe_belief(snapshot.balance),
        "pace": _describe_belief(snapshot.pace),
        "scoring": _describe_scoring(snapshot.scoring),
        "scored_in": snapshot.scored_in,
        "football_constants": snapshot.is_unscaled,
        "signals": snapshot.signals,
        "unread_signals": forecaster.unread,
        "games_seen": snapshot.games,
        "years_into_season": snapshot.time,
        "extra_opening_drift": snapshot.early,
        "played": snapshot.totals.played,
        "goal_difference": snapshot.totals.goal_difference,
        "hosted_less_visited": snapshot.totals.hosted,
    }


def restore_dynamic(stored: dict[str, Any], teams: pd.Index) -> Strengths:
    size = len(stored["teams"])
    if not teams.isin(stored["teams"][: stored["teams_in_season"]]).all():
        raise ValueError("a team with no strength")
    totals = (numbers(stored[name], size) for name in ("played", "goal_difference", "hosted_less_visited"))
    snapshot = Snapshot(
        teams=stored["teams"],
        n_own=int(stored["teams_in_season"]),
        balance=_restore_belief(stored["balance"], size, sign=-1),
        pace=_restore_belief(stored["pace"], size, sign=1),
        scoring=_restore_scoring(stored["scoring"]),
        scored_in=str(stored["scored_in"]),
        is_unscaled=bool(stored["football_constants"]),
        signals=texts(stored["signals"]),
        games=int(stored["games_seen"]),
        time=number(stored["years_into_season"]),
        early=number(stored["extra_opening_drift"]),
        totals=SeasonTotals(*totals),
    )
    return Strengths(snapshot, teams, texts(stored["unread_signals"]))


def _describe_belief(bank: Any) -> dict[str, Any]:
    return {
        "mean": bank.joint_mean,
        "covariance": bank.joint_cov,
        "division": bank.division,
        "yearly_drift_variance": bank.drift_rate,
    }


def _restore_belief(stored: dict[str, Any], teams: int, sign: int) -> MergedBank:
    size = len(stored["mean"])
    division = positions(numbers(stored["division"], teams + 1), size - teams - 2, start=-1)
    mean, cov = numbers(stored["mean"], size), covariance(stored["covariance"], size)
    return MergedBank(mean, cov, division, sign, number(stored["yearly_drift_variance"]))


def _describe_scoring(scoring: GoalCounts | Points) -> dict[str, Any]:
    if isinstance(scoring, Points):
        spread = {"margin_dispersion": scoring.dispersion, "total_dispersion": scoring.total_dispersion}
        return {"form": "points", "draws_standing": scoring.standing, **spread}
    tilts = Tilts(*scoring.tilts)
    named = {name: getattr(tilts, name) for name in TILTS}
    return {"form": "counts", "draws_standing": scoring.standing, "tilts": named}


def _restore_scoring(stored: dict[str, Any]) -> GoalCounts | Points:
    standing = number(stored["draws_standing"])
    if stored["form"] == "points":
        return Points(number(stored["margin_dispersion"]), number(stored["total_dispersion"]), standing)
    tilts = np.array(Tilts(**{name: number(stored["tilts"][name]) for name in TILTS}))
    # Nothing more is learnt of the tilts, so they serve as their own prior.
    return GoalCounts(tilts, tilts, np.full(len(tilts), np.inf), standing=standing)
