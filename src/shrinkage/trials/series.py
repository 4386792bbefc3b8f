"""What a series says of each environment, and of each treatment in it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.memory import require
from shrinkage.trials.means import RandomMeans
from shrinkage.trials.plots import first_rows, nested, pairs_of, tally

FEWEST_ENVIRONMENTS = 3  # for a line, and something left about it


class Environments:
    def __init__(self, means: RandomMeans) -> None:
        self.treatments, self.layout, self.y = means, means.models.layout, means.y
        layout = self.layout
        self.labels = layout.environment_labels
        self.interactions = {
            name: term
            for name, term in means.models.terms.items()
            if term.has_treatment and {*term.roles} <= {"treatment", *layout.environment_roles}
        }
        self._levels, self._level_values = means.environment_levels()
        self._interaction_variance = sum(means.variances[name] for name in self.interactions)

    def means(self) -> Floats:
        """Of all the tested treatments in each environment, as if each had been grown there."""
        own = self.treatments.effects.values(self.treatments.tested)
        return own.mean() + self._level_values

    def error_variances(self) -> Floats:
        """Each environment's, in the model."""
        return self.layout.environment_means(self.treatments.error_variances)

    def values(self) -> pd.DataFrame:
        """Every tested treatment in every environment, where it was grown or not."""
        layout, count, means = self.layout, self.layout.environments, self.treatments
        size, effects = len(layout.labels) * count, means.effects
        require(400.0 * size, f"A table of {size:,} treatments in environments", "Use stability.")
        codes = {
            name: self._codes(term.roles, effects.codes(name)) for name, term in self.interactions.items()
        }
        treatment, environment = np.divmod(np.arange(size), count)
        wanted = means.with_effects(treatment, {name: own.ravel() for name, own in codes.items()})
        variances = effects.variances(wanted)
        for k, weights in enumerate(self._levels.weights):
            own, across = effects.covariances(self._levels._replace(weights=weights[None]), wanted[k::count])
            variances[k::count] += own + 2 * across[0]
        raw, n = self.cell_means(self.y)
        found = {
            "estimate": effects.values(wanted) + self._level_values[environment],
            "se": np.sqrt(np.maximum(variances, 0)),
            "raw": raw.ravel(),
            "n": n.ravel(),
        }
        places = self.labels[environment]
        levels = [places.get_level_values(k) for k in range(places.nlevels)]
        return pd.DataFrame(found, pd.MultiIndex.from_arrays([layout.labels[treatment], *levels]))

    def adjusted_means(self) -> Floats:
        """Each treatment's own mean in each environment, free of the field's effects and not shrunk."""
        means = self.treatments
        own = means.effects.values(means.in_rows()) + means.residuals.values
        return self.cell_means(own + self._level_values[self.layout.environment])[0]

    def cell_means(self, values: Floats) -> tuple[Floats, Any]:
        layout, rows = self.layout, self.layout.first_rows
        cells = layout.treatment[rows], layout.environment[rows]
        n, totals = tally(*cells).toarray(), sparse.csr_array((layout.plot_means(values), cells)).toarray()
        return totals / np.where(n > 0, n, np.nan), n

    def stability(self) -> pd.DataFrame:
        """The regression of Finlay and Wilkinson, and Wricke's ecovalence."""
        means = self.adjusted_means()
        grown = np.isfinite(means)
        counts, weights = grown.sum(1), grown * self._weights()
        # Least squares for the environments' levels, since not every treatment is in each of them.
        shares = weights / weights.sum(1, keepdims=True)
        centred = np.where(grown, means - np.nansum(shares * means, 1, keepdims=True), 0)
        normal = np.diag(weights.sum(0)) - weights.T @ shares
        levels = np.linalg.lstsq(normal, (weights * centred).sum(0), rcond=1e-10)[0]
        index = np.where(grown, levels - (shares @ levels)[:, None], 0)
        ecovalence = (weights * (centred - index) ** 2).sum(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            found = {
                "slope": (weights * centred * index).sum(1) / (weights * index**2).sum(1),
                "ecovalence": ecovalence,
                "interaction_sd": np.sqrt(ecovalence / (counts - 1)),
            }
        table = pd.DataFrame(found, self.layout.labels)
        table.loc[counts < FEWEST_ENVIRONMENTS, "slope"] = np.nan
        table.loc[counts < 2] = np.nan
        return table.assign(environments=counts)

    def new_environment_variances(self) -> Floats:
        """Of one treatment's interactions, in an environment like each of these.

        With one plot in each environment, they are in the residual.
        """
        layout = self.layout
        if nested(pairs_of(layout.treatment, layout.environment), np.arange(layout.size)):
            return self._interaction_variance + self.error_variances()
        return np.array([self._interaction_variance])

    def _weights(self) -> Floats:
        """Where the environments' variances differ, the precision of a mean in each, averaging one."""
        if not self.treatments.models.several_variances:
            return np.ones(self.layout.environments)
        cells = tally(self.layout.treatment, self.layout.environment)
        rows = cells.sum(0) / (cells > 0).sum(0)
        precision = 1 / (self._interaction_variance + self.error_variances() / rows)
        return precision / precision.mean()

    def _codes(self, roles: tuple[str, ...], codes: Integers) -> Integers:
        """An interaction's level for each (treatment, environment), or -1 where it has none."""
        layout = self.layout
        place, count = layout.cells(role for role in roles if role != "treatment")
        found = np.full((len(layout.labels), count), -1, np.int32)
        found[layout.treatment, place] = codes
        return found[:, place[first_rows(layout.environment)]]
