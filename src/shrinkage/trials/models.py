"""A layout's mixed models, as calls of `lmer`."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ConvergenceWarning, ShrinkageError
from shrinkage.engine.model.priors import Flat
from shrinkage.mixed import MixedFit, lmer
from shrinkage.mixed.held import with_flat_term
from shrinkage.trials.least_squares import error_line
from shrinkage.trials.plots import Plots, nearly_full, tally
from shrinkage.trials.terms import LayoutTerm, field_roles, layout_terms

# Columns that a model may need and the user's table does not have.
CHECK, UNRELATED, NUGGET = "(check)", "(unrelated)", "(nugget)"
GROUP, WEIGHT, SCALE = "(environment)", "(weight)", "(scale)"


class Models:
    """The user's own column names go into the formulas, so that a fit's notes and refusals use them.

    The fixed coefficients are, in order: the mean, the replicates' (at a single site), the checks' and the
    covariates'. `covariates` are centred, and `checks` are positions among the treatments.

    Attributes
    ----------
    variance_groups : each environment's label, where those with the same label share a residual variance.
    scales : each environment's residual variance, as a known multiple of their mean.
    spatial, nugget : whether neighbours are correlated, and whether plots also have errors of their own.
    unrelated : whether treatments also have effects that their relationship does not explain.
    """

    variance_groups: pd.Index | None = None
    scales: Floats | None = None
    spatial = nugget = unrelated = False

    def __init__(
        self,
        layout: Plots,
        response: Any = "response",
        covariates: Mapping[Any, Floats] | None = None,
        checks: Sequence[int] = (),
        relationship: Any = None,
    ) -> None:
        self.layout, self.checks, self.relationship = layout, list(checks), relationship
        self.covariates = {f"covariate{k + 1}": x for k, x in enumerate((covariates or {}).values())}
        self._given_response, self._given_covariates = response, covariates or {}
        given = {"response": response} | layout.names
        given |= zip(self.covariates, covariates or {}, strict=True)
        plain = all(
            isinstance(name, str) and name.isprintable() and "`" not in name for name in given.values()
        )
        usable = plain and all(given.values()) and response not in layout.names.values()
        usable = usable and {CHECK, UNRELATED, NUGGET, GROUP, WEIGHT, SCALE}.isdisjoint(given.values())
        self.names: dict[str, str] = given if usable else {role: role for role in given}
        self.treatment = self.names["treatment"]
        self.series = layout.environments > 1
        self.fixed_replicate = np.zeros(layout.size, np.int32) if self.series else layout.replicate
        self.fixed_replicates = 1 if self.series else layout.replicates
        self.terms: dict[str, LayoutTerm] = {
            ":".join(self._columns(term.roles)): term for term in layout_terms(layout, self.fixed_replicate)
        }
        # Zero for an entry under test, and one more than its place in `checks` for a check.
        self.check_codes = np.zeros(len(layout.labels), np.int32)
        self.check_codes[self.checks] = 1 + np.arange(len(checks))

    @property
    def blocks_only(self) -> bool:
        """Whether this is the model of Bao and Booth."""
        further = any(term.has_treatment or term.is_line for term in self.terms.values())
        further = further or self.spatial or self.relationship is not None
        return not (further or self.series or self.checks or self.covariates)

    @property
    def lines(self) -> list[str]:
        """The terms of the field's rows and columns."""
        return [name for name, term in self.terms.items() if term.is_line]

    @property
    def blocks(self) -> list[str]:
        """The terms of blocks and random replicates."""
        return [name for name, term in self.terms.items() if term.is_block]

    @property
    def sides(self) -> list[str]:
        """The row and the column, or only one of them where each field is a single line of plots."""
        layout, field = self.layout, field_roles(self.layout)
        count = layout.cells(field)[1]
        return [self.names[role] for role in ("row", "column") if layout.cells([*field, role])[1] > count]

    @property
    def plot_df(self) -> int:
        """What is left for error at one site, with every effect fixed."""
        layout, rows = self.layout, self.layout.first_rows
        factors = [layout.treatment, layout.replicate]
        factors += [term.codes for term in self.terms.values() if not term.has_treatment]
        return error_line(np.zeros(len(rows)), [codes[rows] for codes in factors]).df - len(self.covariates)

    @property
    def shares_variances(self) -> bool:
        """Whether the model with fixed treatments takes its variances from that with random ones.

        On its own it would fit a trend, or incomplete lines, to few contrasts, and explain away their error.
        """
        if self.spatial or self.series or self.layout.subsamples:
            return self.spatial
        return not all(
            nearly_full(tally(self.layout.treatment, self.terms[name].codes)) for name in self.lines
        )

    @property
    def several_variances(self) -> bool:
        return self.variance_groups is not None or self.scales is not None

    @property
    def row_scales(self) -> Floats:
        """Each row's residual variance, as a known multiple of the environments' mean."""
        return np.ones(self.layout.size) if self.scales is None else self.scales[self.layout.environment]

    def changed(self, **attributes: Any) -> "Models":
        other = copy(self)
        vars(other).update(attributes)
        return other

    def of_plot_means(self) -> "Models":
        """The same layout, with all its terms, where the samples of each plot are averaged."""
        covariates = {name: self.layout.plot_means(x) for name, x in self._given_covariates.items()}
        centred = {name: x - x.mean() for name, x in covariates.items()}
        return Models(
            self.layout.whole_plots(), self._given_response, centred, self.checks, self.relationship
        )

    def without(self, names: Collection[str]) -> "Models":
        return self.changed(terms={name: term for name, term in self.terms.items() if name not in names})

    def scaled(self, variances: Floats) -> "Models":
        """With the environments' residual variances held in these proportions."""
        return self.changed(variance_groups=None, scales=variances / variances.mean())

    def random_treatments(self, y: Floats) -> MixedFit:
        """Model 7 of Bao and Booth, with the layout's further terms."""
        data, terms = self._data(y), [f"(1 | `{self.treatment}`)"]
        if self.unrelated:
            data[UNRELATED] = data[self.treatment]
            terms.append(f"(1 | `{UNRELATED}`)")
        if self.checks:
            levels = ["(entries)", *map(str, self.layout.labels[self.checks])]
            data[CHECK] = pd.Categorical.from_codes(self.check_codes[self.layout.treatment], levels)
        terms += [f"`{self.names['replicate']}`"] if self.fixed_replicates > 1 else []
        terms += [f"`{CHECK}`"] if self.checks else []
        related = None if self.relationship is None else {self.treatment: self.relationship}
        return self._fit(data, terms, relationships=related)

    def fixed_treatments(self, y: Floats, like: MixedFit | None = None) -> MixedFit:
        """Model 5. The treatments are a term of zero precision, so thousands of them cost no more.

        The coefficients are the replicates' and the covariates'. `like` is a fit whose variances to keep.
        """
        data = self._data(y)
        later = {
            f"(replicate {k + 1})": 1.0 * (self.fixed_replicate == k) for k in range(1, self.fixed_replicates)
        }
        terms = ["0", *(f"`{name}`" for name in later), f"(1 | `{self.treatment}`)"]
        if like is not None:
            return with_flat_term(like, self.treatment, self._formula(terms), data | later, self._weights)
        return self._fit(data | later, terms, priors={self.treatment: Flat()})

    @property
    def replicate_weights(self) -> Floats:
        """Of the replicates' contrasts with the first, in an equally weighted mean."""
        return np.full(self.fixed_replicates - 1, 1 / self.fixed_replicates)

    def mean_weights(self, count: int) -> Floats:
        """Of the fixed coefficients in each mean: (coefficients, count). Any untested treatments are last."""
        codes = np.pad(self.check_codes, (0, count - len(self.check_codes)))
        shared = np.append(1, self.replicate_weights)[:, None].repeat(count, 1)
        checks = codes == 1 + np.arange(len(self.checks))[:, None]
        return np.vstack([shared, checks, np.zeros((len(self.covariates), count))])

    def fixed_mean_weights(self) -> Floats:
        """The same where the treatments are fixed, so that neither the mean nor a check has a coefficient."""
        shared = np.append(self.replicate_weights, np.zeros(len(self.covariates)))
        return shared[:, None].repeat(len(self.check_codes), 1)

    def _columns(self, roles: Sequence[str]) -> list[str]:
        """One column may have two roles, as block and replicate."""
        return list(dict.fromkeys(self.names[role] for role in roles))

    def _group(self, roles: Sequence[str]) -> str:
        return ":".join(f"`{name}`" for name in self._columns(roles))

    def _data(self, y: Floats) -> dict[str, Any]:
        layout = self.layout
        data: dict[str, Any] = {self.names["response"]: y}
        data |= {self.names[role]: x for role, x in self.covariates.items()}
        for role, factor in layout.factors.items():
            data[self.names[role]] = pd.Categorical.from_codes(factor.codes, factor.levels)
        if self.spatial:
            for role in ("row", "column"):
                data[self.names[role]] = layout.places[role].astype(np.int64)[layout.factors[role].codes]
        if self.nugget:
            data[NUGGET] = np.arange(layout.size)
        if self.variance_groups is not None:
            data[GROUP] = self.variance_groups[layout.environment].to_numpy()
        if self.scales is not None:
            data[WEIGHT], data[SCALE] = 1 / self.row_scales, np.sqrt(self.row_scales)
        return data

    def _residual(self) -> str | None:
        if self.spatial:
            field = ":".join(f"ar1(`{name}`)" for name in self.sides)
            within = self._group(field_roles(self.layout))
            return f"{field} | {within}" if within else field
        if self.variance_groups is None:
            return None
        each = self.variance_groups.is_unique
        return f"diag({self._group(self.layout.environment_roles)})" if each else f"diag(`{GROUP}`)"

    @property
    def _weights(self) -> str | None:
        return None if self.scales is None else WEIGHT

    def _formula(self, first: list[str]) -> str:
        terms = [*first, *(f"`{name}`" for name in self._columns(list(self.covariates)))]
        terms += [f"(1 | {self._group(term.roles)})" for term in self.terms.values()]
        if self.nugget:
            terms.append(f"(1 | `{NUGGET}`)" if self.scales is None else f"(0 + `{SCALE}` | `{NUGGET}`)")
        return f"`{self.names['response']}` ~ {' + '.join(terms)}"

    def _fit(self, data: dict[str, Any], first: list[str], **options: Any) -> MixedFit:
        formula, residual = self._formula(first), self._residual()
        return lmer(formula, data, weights=self._weights, residual=residual, solver="exact", **options)


def converged(model: Callable[[Floats], MixedFit], y: Floats) -> MixedFit:
    """For a model that a trial can do without: a refusal in place of a doubtful fit and its warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = model(y)
    if not fit.converged:
        raise ShrinkageError("The search for the variances did not reach an optimum.")
    return fit


def variances_of(fit: MixedFit) -> dict[str, float]:
    """Of each random term."""
    return {name: float(fit.covariance(name).iloc[0, 0]) for name in fit.groups}


def check_comparable(models: Models) -> None:
    """Refuse a model in which fixed treatments cannot all be compared."""
    layout = models.layout
    layout.check_comparable()
    if models.covariates:
        x = np.column_stack([x / x.std() for x in models.covariates.values()])
        factors, y = [layout.treatment, models.fixed_replicate], np.zeros(layout.size)
        if error_line(y, factors).df - error_line(y, factors, x).df < x.shape[1]:
            raise ShrinkageError(
                f"There is no GLS estimate, because {layout.names['treatment']!r} determines a covariate."
            )
    if models.lines and layout.subsamples and not models.series and models.plot_df < 1:
        raise ShrinkageError(
            f"There is no GLS estimate, F test or LSD, because {models.treatment!r} and the rows and columns "
            "leave no degrees of freedom for error."
        )
