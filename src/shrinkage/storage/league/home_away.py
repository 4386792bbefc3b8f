"""The paper's models: a mixed fit of the goal differences, its prior, and each team's totals."""

from typing import Any

import pandas as pd

from shrinkage.engine.model.priors import InverseGamma
from shrinkage.league.models.priors import SeasonPrior
from shrinkage.league.models.team_effects import SIDES, SideTotals, TeamEffects
from shrinkage.storage.checks import number, numbers, texts
from shrinkage.storage.mixed import fits


def describe_home_away(forecaster: TeamEffects, rows: bool) -> dict[str, Any]:
    totals = forecaster.totals
    return {
        "effects": list(forecaster.factors),
        "opening": forecaster.opening,
        "mixed_fit": None if forecaster.mixed is None else fits.describe(forecaster.mixed, rows),
        "prior": None if forecaster.prior is None else _describe_prior(forecaster.prior),
        "totals": {side: {"played": totals[side].played, "margin": totals[side].margin} for side in SIDES},
    }


def restore_home_away(stored: dict[str, Any], teams: pd.Index) -> TeamEffects:
    totals = {
        side: SideTotals(
            *(numbers(stored["totals"][side][name], len(teams)) for name in ("played", "margin"))
        )
        for side in SIDES
    }
    mixed = None if stored["mixed_fit"] is None else fits.restore(stored["mixed_fit"])
    prior = None if stored["prior"] is None else _restore_prior(stored["prior"])
    return TeamEffects(teams, totals, tuple(texts(stored["effects"])), mixed, prior, bool(stored["opening"]))


def _describe_prior(prior: SeasonPrior) -> dict[str, Any]:
    variances = {name: {"shape": own.shape, "scale": own.scale} for name, own in prior.variances.items()}
    return {"from_season": prior.season, "home_advantage": prior.home_advantage, "variances": variances}


def _restore_prior(stored: dict[str, Any]) -> SeasonPrior:
    variances = {name: InverseGamma(own["shape"], own["scale"]) for name, own in stored["variances"].items()}
    return SeasonPrior(stored["from_season"], number(stored["home_advantage"]), variances)
