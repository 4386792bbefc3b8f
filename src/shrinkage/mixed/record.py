"""All that a fit is. Inference is functions of this record, which never changes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.records import Record, remembered
from shrinkage.engine.families.gaussian import Gaussian
from shrinkage.engine.families.link import Link, known_links
from shrinkage.engine.families.protocol import Family
from shrinkage.engine.model.combinations import Combinations
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.residuals.covariance import ResidualCovariance
from shrinkage.engine.objectives import Fit, GeneralisedFit, LinearFit
from shrinkage.engine.objectives.accuracy import Quadrature
from shrinkage.engine.objectives.fitted import Fitted
from shrinkage.mixed.model.outcomes import Outcome
from shrinkage.mixed.model.structure import Structure


class Defaults(NamedTuple):
    """What inference does unasked. A fit from a file that predates one keeps the answers that it gave."""

    few_groups: bool = True  # `glmer`'s tests allow for them
    shaped_predictions: bool = True  # their intervals follow the effects' shapes
    revised_inference: bool = True  # turned axes, unseen tails, and the errors of singular slopes


@dataclass(frozen=True, eq=False)
class FitRecord(Record):
    structure: Structure
    outcome: Outcome
    fit: Fit
    remarks: tuple[str, ...] = ()  # on how the data were read
    defaults: Defaults = Defaults()  # noqa: RUF009  (it is immutable)

    @property
    def fitted(self) -> Fitted:
        return self.fit.fitted

    @property
    def design(self) -> ConditionedDesign:
        return self.structure.design

    @property
    def parameters(self) -> Parameters:
        return self.fit.problem.parameters

    @property
    def parameter_count(self) -> int:
        """Infinite coefficients included."""
        return self.parameters.count + len(self.design.x) - len(self.parameters.design.x)

    @property
    def linear(self) -> bool:
        return isinstance(self.fit, LinearFit)

    @property
    def reml(self) -> bool:
        return isinstance(self.fit, LinearFit) and self.fit.problem.reml

    @property
    def quadrature(self) -> Quadrature:
        """As it was asked for, which is how a generalised model is refitted."""
        return self.fit.problem.quadrature if isinstance(self.fit, GeneralisedFit) else 1

    @property
    def link(self) -> Link:
        return self.family.link

    @property
    def response_scale(self) -> Link:
        return self.outcome.response_scale(self.family)

    @property
    def family(self) -> Family:
        if isinstance(self.fit, GeneralisedFit):
            return self.fit.family
        weights, sigma = self.structure.frame.weights, float(np.sqrt(self.fitted.residual_variance[0]))
        if weights is None:
            weights = np.broadcast_to(self.structure.mean_weight, self.design.rows)
        if correlated := self.residual_covariance:
            weights = weights * correlated.variances[0] / correlated.row_variances
            sigma *= float(np.sqrt(correlated.variances[0]))
        return Gaussian(known_links()["identity"], self.structure.response, weights, sigma, correlated)

    @property
    def residual_covariance(self) -> ResidualCovariance | None:
        """At the estimates, if the residuals have a structure."""
        if (structure := self.design.residual_structure) is None:
            return None
        return ResidualCovariance(structure, self.fitted.point.values[0, self.parameters.residual_shapes])

    def value_of(
        self, wanted: Combinations, coefficients: Floats | None = None, effects: Floats | None = None
    ) -> Floats:
        """Each combination of the formula's columns, by default at the estimates."""
        value = (self.fitted.coefficients if coefficients is None else coefficients)[0] @ wanted.x
        for group, codes, z in wanted.parts:
            own = self.design.effects(self.fitted.effects if effects is None else effects, group)[0]
            value += np.einsum("kr,kr->r", np.pad(own, ((0, 0), (0, 1))).take(codes, axis=1), z)
        return value


@remembered
def linear_predictor(record: FitRecord) -> Floats:
    """In each row used."""
    design = record.structure.frame.design
    predictor = record.value_of(record.structure.combinations(design, list(range(len(design.z)))))
    if design.offset is not None:
        predictor += design.offset
    return record.fit.escape.pinned(predictor) if record.fit.escape else predictor
