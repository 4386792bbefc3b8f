"""The models, by name."""

from collections.abc import Sequence

import pandas as pd

from shrinkage.errors import ShrinkageError, unknown
from shrinkage.league.home_away import HomeAway
from shrinkage.league.protocol import Cutoff, Model

MODELS: dict[str, Model] = {
    "home-away": HomeAway("home-away", ("home", "away"), uses_priors=False),
    "home-away-map": HomeAway("home-away-map", ("home", "away"), uses_priors=True),
    "home-only": HomeAway("home-only", ("home",), uses_priors=False),
    "home-only-map": HomeAway("home-only-map", ("home",), uses_priors=True),
}
PREFERRED = ("home-away-map", "home-away")


def choose(name: str | None, games: pd.DataFrame, cutoffs: Sequence[Cutoff]) -> Model:
    """The named model, or the best one, which must be able to fit at one of the cutoffs at least."""
    if name is not None and not (isinstance(name, str) and name in MODELS):
        raise unknown("model", name, list(MODELS))
    for model in map(MODELS.__getitem__, PREFERRED if name is None else [name]):
        if any(model.can_fit(games, cutoff) for cutoff in reversed(cutoffs)):
            return model
    raise ShrinkageError(
        f"{name!r} takes its priors from the season before {cutoffs[-1].season}, and the games have too "
        f"little of it. Add that season's results, or use the model {str(name).removesuffix('-map')!r}."
    )
