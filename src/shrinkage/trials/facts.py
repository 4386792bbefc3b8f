"""The lines of a trial's summary."""

import numpy as np
import pandas as pd

from shrinkage.core.errors import counted, listing
from shrinkage.trials.choice import Choice
from shrinkage.trials.environment_variances import extremes
from shrinkage.trials.means import RandomMeans

MOST_RESIDUALS = 12  # variances that are listed one by one


def of_precision(heritability: float, average_sed: pd.Series) -> list[str]:
    sed = average_sed.rename({"estimate": "EBLUP", "gls": "GLS"})
    facts = [f"Heritability (Cullis): {heritability:.3f}"]
    if errors := ", ".join(f"{value:.4g} ({name})" for name, value in sed[sed > 0].items()):
        facts.append(f"Average standard error of a difference: {errors}")
    return facts


def of_model(choice: Choice, means: RandomMeans) -> list[str]:
    models, layout, facts = choice.models, choice.models.layout, []
    if models.checks:
        facts.append(f"Checks, which are not shrunk: {listing(layout.labels[models.checks], 10)}")
    if models.covariates:
        slopes = choice.fit.coefficients.iloc[-len(models.covariates) :]
        names = (models.names[role] for role in models.covariates)
        listed = ", ".join(f"{name} (slope {b:.4g})" for name, b in zip(names, slopes, strict=True))
        facts.append(f"Adjusted to the mean of {listed}")
    if models.relationship is not None:
        further = ", with effects of their own as well" if models.unrelated else ""
        untested = len(means.labels) - len(layout.labels)
        facts.append(f"Related as given{further}; {len(layout.labels):,} tested and {untested:,} untested")
    facts += _of_field(choice)
    if models.several_variances:
        variances = pd.Series(layout.environment_means(means.error_variances), layout.environment_labels)
        facts.append(f"A residual variance for each environment, {extremes(variances)}")
    if choice.sampled:
        facts.append(
            f"The plots have {counted(choice.sampled.size, 'sample')} in all, and their means are analysed"
        )
    elif layout.subsamples:
        facts.append(f"The plots have {counted(layout.size, 'sample')} in all")
    return facts


def _of_field(choice: Choice) -> list[str]:
    models, facts = choice.models, []
    if models.lines:
        facts.append(f"Row and column effects kept: {', '.join(models.lines)}")
    if choice.dropped_lines:
        facts.append(
            f"Row and column effects left out, having no variance: {', '.join(choice.dropped_lines)}"
        )
    if models.spatial:
        sides = " and ".join(f"{rho:.2f} with the next {name}" for name, rho in choice.correlations.items())
        facts.append(f"Spatial correlation kept, {'with a' if models.nugget else 'with no'} nugget: {sides}")
        if choice.dropped_blocks:
            facts.append(f"Left out, having no variance beside it: {', '.join(choice.dropped_blocks)}")
    elif choice.no_spatial:
        facts.append(f"Spatial correlation {choice.no_spatial}")
    return facts


def of_test(classical: pd.Series, level: float) -> str:
    if not classical["den_df"]:
        return "The layout leaves no degrees of freedom for an F test or an LSD"
    p_value = "p < 0.0001" if classical["p_value"] < 1e-4 else f"p = {classical['p_value']:.2g}"
    df = f"{classical['df']:,.0f} and {classical['den_df']:,.0f} df"
    cv = "" if np.isnan(classical["cv"]) else f"; CV {classical['cv']:.1f}%"
    lsd = f"LSD ({100 * (1 - level):g}%) {classical['lsd']:.4g}"
    return f"F = {classical['statistic']:.3g} on {df}, {p_value}; {lsd}{cv}"


def variance_table(varcomp: pd.DataFrame, spatial: bool) -> pd.DataFrame:
    """With each environment's residual named, or their mean if there are many."""
    table, residual = varcomp[["group", "variance", "sd"]].copy(), varcomp["group"].duplicated(keep=False)
    if spatial:
        table.loc[table.index[-1], "group"] = "Residual (spatial)"
    if residual.sum() <= MOST_RESIDUALS:
        table.loc[residual, "group"] += " at " + varcomp.loc[residual, "term"].astype(str)
        return table
    mean = table.loc[residual, "variance"].mean()
    last = pd.DataFrame({"group": ["Residual, on average"], "variance": [mean], "sd": [np.sqrt(mean)]})
    return pd.concat([table[~residual], last], ignore_index=True)
