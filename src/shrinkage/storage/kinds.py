"""The kinds of result that can be saved. A file names its kind, and never a class or a module."""

from collections.abc import Callable
from typing import Any, NamedTuple

from shrinkage.league import LeagueFit
from shrinkage.mixed.fit import GeneralisedMixedFit, MixedFit
from shrinkage.storage.estimates.documents import ESTIMATES_TYPES, describe_estimates, restore_estimates
from shrinkage.storage.league.fits import describe_league, restore_league
from shrinkage.storage.mixed import fits


class Kind(NamedTuple):
    name: str  # Stored in files, so it never changes.
    type: type  # Matched exactly: a subclass may hold more than this kind describes.
    describe: Callable[[Any, bool], dict]  # From a result, and whether to keep its rows.
    restore: Callable[[dict], Any]


KINDS: list[Kind] = [
    Kind("league fit", LeagueFit, describe_league, restore_league),
    Kind("linear mixed fit", MixedFit, fits.describe, fits.restore),
    Kind("generalised mixed fit", GeneralisedMixedFit, fits.describe, fits.restore),
    *(Kind("estimates", each, describe_estimates, restore_estimates) for each in ESTIMATES_TYPES),
]
