"""A formula and a table -> arrays, and the same coding for new data."""

from shrinkage.formula.coding.contrasts import Contrasts, requested_contrasts
from shrinkage.formula.coding.design import BlockPattern, Design, Grouping
from shrinkage.formula.coding.learning import Coding, learn
from shrinkage.formula.coding.matrix import INTERCEPT
from shrinkage.formula.coding.survey import CHANGED, Reading, survey
from shrinkage.formula.conditions import condition, condition_columns
from shrinkage.formula.equations import Equation, read_equations
from shrinkage.formula.expressions.data import ModelData, Role
from shrinkage.formula.expressions.evaluate import Evaluator
from shrinkage.formula.expressions.functions import FACTORS
from shrinkage.formula.frame import ModelFrame, drop_unusable, model_frame
from shrinkage.formula.groupings import as_named
from shrinkage.formula.marginal.effects import Effect, fixed_effects, indicator_columns, treatment_columns
from shrinkage.formula.marginal.grid import ReferenceGrid
from shrinkage.formula.marginal.inversion import Logarithm, Transformation, response_transformation
from shrinkage.formula.residual_terms import ResidualFormula, parse_residual
from shrinkage.formula.residuals import ResidualCoding, ResidualRows
from shrinkage.formula.terms import Formula, parse

__all__ = [
    "CHANGED",
    "FACTORS",
    "INTERCEPT",
    "BlockPattern",
    "Coding",
    "Contrasts",
    "Design",
    "Effect",
    "Equation",
    "Evaluator",
    "Formula",
    "Grouping",
    "Logarithm",
    "ModelData",
    "ModelFrame",
    "Reading",
    "ReferenceGrid",
    "ResidualCoding",
    "ResidualFormula",
    "ResidualRows",
    "Role",
    "Transformation",
    "as_named",
    "condition",
    "condition_columns",
    "drop_unusable",
    "fixed_effects",
    "indicator_columns",
    "learn",
    "model_frame",
    "parse",
    "parse_residual",
    "read_equations",
    "requested_contrasts",
    "response_transformation",
    "survey",
    "treatment_columns",
]
