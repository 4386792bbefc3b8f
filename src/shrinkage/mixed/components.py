"""The variance components as a table, and in words where they are zero."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shrinkage.engine.arrays import Integers
from shrinkage.errors import listing

if TYPE_CHECKING:
    from shrinkage.mixed.fit import MixedFit


def varcomp(fit: "MixedFit") -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for group, grouping in enumerate(fit._structure.groupings):
        covariance = fit.covariance(grouping.name).to_numpy()
        sd = np.sqrt(covariance.diagonal())
        columns = fit._structure.random_columns(group)
        block = np.arange(len(grouping.blocks)).repeat(grouping.blocks)[list(columns.values())]
        for i, term in enumerate(columns):
            rows.append({"group": grouping.name, "term": term, "variance": covariance[i, i], "sd": sd[i]})
            for j, other in enumerate(list(columns)[:i]):
                if block[i] == block[j]:
                    defined = sd[i] * sd[j] > 0
                    rows[-1][f"corr_{other}"] = (
                        np.clip(covariance[i, j] / sd[i] / sd[j], -1, 1) if defined else np.nan
                    )
    rows.append({"group": "Residual", "term": "", "variance": fit.sigma**2, "sd": fit.sigma})
    return pd.DataFrame(rows)


def singular_notes(fit: "MixedFit", vanished: Integers) -> list[str]:
    """One sentence for each grouping factor that has an axis of zero variance."""
    notes = []
    for name in dict.fromkeys(map(fit._structure.name_variance, vanished)):
        covariance = fit.covariance(name)
        zero = covariance.index[np.diag(covariance) == 0]
        if len(zero):
            what = "the levels" if len(zero) == len(covariance) else f"the {listing(zero)} effects"
            cause = f"{what} of {name!r} differ no more than chance would make them"
            notes.append(f"Singular fit: {cause}, so their variance is estimated as zero.")
        else:
            cause = f"the data cannot tell the effects of {name!r} apart"
            notes.append(f"Singular fit: {cause}, so one is estimated as a multiple or sum of the others.")
    return notes
