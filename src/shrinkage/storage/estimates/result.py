"""Loaded `Estimates`. What the file holds is served from it, and the rest from a refit to its totals."""

import warnings
from collections.abc import Hashable
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed
from shrinkage.core.errors import ShrinkageError
from shrinkage.display.summary import Summary
from shrinkage.empirical_bayes.recipes import FitRecipe
from shrinkage.estimates.result import Best, Estimates
from shrinkage.estimates.rivals import Within
from shrinkage.storage.estimates.predictions import restore_predictor
from shrinkage.storage.estimates.priors import restore_prior
from shrinkage.storage.estimates.recipes import restore_recipe
from shrinkage.storage.estimates.summaries import shown_tables
from shrinkage.storage.estimates.uncertainty import REMEDY, SavedUncertainty
from shrinkage.trials.result import with_students_tails

MOVED = 0.01  # of a standard error: a refit that differs by more is not the fit that was saved
ATTRIBUTES = ("half_life", "coefficients", "control", "checks", "heritability", "average_sed")
PARTS = ("groups", "rates")  # attributes that are `Estimates`


class NotSaved(ShrinkageError, AttributeError):
    """The result had this attribute, and its file does not."""


class SavedEstimates(Estimates):
    """`Estimates` from a file."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self._stored, table = stored, stored["table"]
        super().__init__(
            table.index,
            SavedUncertainty(table, stored["level"], stored["uncertainty"]),
            prior=restore_prior(deepcopy(stored["prior"])),
            prior_shape=stored["prior shape"],
            title=stored["title"],
            predictor=restore_predictor(stored["predict"], table.index),
            level=stored["level"],
            best=stored["best"],
            notes=stored["notes"],
        )
        self._table = table
        for name in ATTRIBUTES:
            if name in stored["attributes"]:
                setattr(self, name, deepcopy(stored["attributes"][name]))
        for name in PARTS:
            if name in stored["parts"]:
                setattr(self, name, self._part(name))

    def _part(self, name: str) -> Estimates:
        return SavedEstimates(self._stored["parts"][name])

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_stored", {}).get("left out", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._left_out(name)

    def _left_out(self, name: str) -> Any:
        raise NotSaved(
            f"{name} needs the fit behind these estimates, which was not saved with them. {REMEDY}"
        )

    def _ranked(self, best: Best, level: float, rng: Seed, top: int, within: Within) -> pd.DataFrame:
        stored, ranks = self._stored, self._stored["uncertainty"].get("ranks")
        usual = within is None and (best, level, rng, top) == (stored["best"], stored["level"], 0, 10)
        if ranks is not None and usual:
            return ranks.copy()
        return super()._ranked(best, level, rng, top, within)

    def compare(self, a: Hashable, b: Hashable, level: float | None = None, rng: Seed = 0) -> pd.Series:
        found, df = super().compare(a, b, level, rng), self._stored["uncertainty"].get("df of differences")
        return found if df is None else with_students_tails(found, df, self.level if level is None else level)

    def summary(self) -> Summary:
        stored = self._stored["summary"]
        return Summary(
            self.title, list(stored["facts"]), shown_tables(stored, self.table, self.best), self.notes
        )


class RefittedEstimates(SavedEstimates):
    """Those whose posterior comes from a refit, on first use. A part, such as `groups`, is of its `whole`."""

    def __init__(self, stored: dict[str, Any], whole: "tuple[RefittedEstimates, str] | None" = None) -> None:
        self._whole = whole
        super().__init__(stored)

    def _part(self, name: str) -> Estimates:
        return RefittedEstimates(self._stored["parts"][name], (self, name))

    def _left_out(self, name: str) -> Any:
        return getattr(self._refitted, name)

    def _refit(self) -> Estimates:
        assert self._whole is not None
        return getattr(self._whole[0]._refitted, self._whole[1])

    @cached_property
    def _refitted(self) -> Estimates:
        refitted, table = self._refit(), self._table
        same = refitted.estimate.index.equals(table.index) and np.allclose(
            refitted.estimate, table["estimate"], rtol=1e-9, atol=MOVED * table["se"].fillna(0).to_numpy()
        )
        if not same:
            warnings.warn(
                "This version of shrinkage estimates these units differently from the one that saved them. "
                "The table and predict are as saved, and this answer is from the new fit. "
                "update gives a result in which all agree.",
                stacklevel=4,
            )
        return refitted

    def _ranked(self, best: Best, level: float, rng: Seed, top: int, within: Within) -> pd.DataFrame:
        return self._refitted._ranked(best, level, rng, top, within)

    def prob_above(self, x: float) -> pd.Series:
        return self._refitted.prob_above(x)

    def compare(self, a: Hashable, b: Hashable, level: float | None = None, rng: Seed = 0) -> pd.Series:
        return self._refitted.compare(a, b, self.level if level is None else level, rng)


class UpdatableEstimates(RefittedEstimates):
    """A loaded result of `means`, `rates` or `experiments`."""

    def __init__(self, stored: dict[str, Any]) -> None:
        super().__init__(stored)
        self._recipe: FitRecipe = restore_recipe(stored["refit"], stored["table"].index)

    def _refit(self) -> Estimates:
        return self._recipe.fitted()

    def update(self, new_rows: Any) -> Estimates:
        """A new result, as if fitted to the earlier rows and these together. The prior is learned again."""
        return self._recipe.updated(new_rows)

    def score(self, new_data: Any, history: bool | None = None) -> Estimates:
        """Estimate the units of another table under this prior, as the result that was saved would."""
        return self._left_out("score")(new_data, history)


def stored_in(result: SavedEstimates) -> dict[str, Any]:
    return result._stored


def summed_columns(result: UpdatableEstimates) -> list[Any]:
    """Those that new rows need, beyond what `predict` reads."""
    columns = result._recipe.columns
    return [*columns.numbers, *columns.optional]


def refit_of(result: RefittedEstimates) -> Estimates:
    return result._refitted
