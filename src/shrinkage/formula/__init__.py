"""A formula and a table -> arrays, and the same coding for new data."""

from shrinkage.formula.coding import Coding
from shrinkage.formula.conditions import condition, condition_columns
from shrinkage.formula.design import Design, Grouping
from shrinkage.formula.frame import ModelFrame, model_frame
from shrinkage.formula.terms import Formula, parse

__all__ = [
    "Coding",
    "Design",
    "Formula",
    "Grouping",
    "ModelFrame",
    "condition",
    "condition_columns",
    "model_frame",
    "parse",
]
