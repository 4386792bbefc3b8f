"""Large-sample standard errors of the variances, from the observed information."""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.records import remembered
from shrinkage.core.threads import one_thread
from shrinkage.engine.inference.coefficients import entry_covariance, satterthwaite_at_optimum
from shrinkage.engine.objectives import Fit, LinearFit
from shrinkage.engine.objectives.linear import solution_at_optimum


@remembered
@one_thread()
def variance_errors(fit: Fit) -> Floats:
    """For each "sd" of `variance_components`, that of its square. Zero where it is held, or is zero."""
    parameters, point = fit.problem.parameters, fit.fitted.point
    entries = parameters.entries
    quantities = [quantity for quantity in parameters.variance_components() if quantity.kind == "sd"]
    gradients = np.zeros((len(quantities), entries.count))
    for gradient, quantity in zip(gradients, quantities, strict=True):
        if quantity.owner == "terms" or parameters.searches_residual:
            along = parameters.on_point(quantity).first @ point.axes[0]
            gradient[:] = along[entries.rows] * along[entries.columns] * entries.multiplicity
        if quantity.ratio is not None:
            gradient *= point.values[0, quantity.ratio]
            unit = point.values[0, parameters.residual].prod()
            gradient[entries.diagonal[quantity.ratio]] = quantity.first[0] ** 2 * unit
    scale_part: Floats | float = 0.0
    if not isinstance(fit, LinearFit):
        covariance = entry_covariance(fit)
    else:
        found = satterthwaite_at_optimum(fit)
        covariance = found.covariance[0]
        if parameters.profiled:  # each variance is a ratio times s2, which falls as the ratios rise
            variances = np.array([fit.fitted.value_of(quantity)[0] ** 2 for quantity in quantities])
            signal = solution_at_optimum(fit).derivatives(False, curvature=False).signal[0]
            gradients *= fit.fitted.residual_variance[0] / parameters.design.residual.scale
            gradients -= variances[:, None] * signal
            scale_part = variances**2 * found.scale_variance
    return np.sqrt(np.einsum("ve,ve->v", gradients @ covariance, gradients) + scale_part)
