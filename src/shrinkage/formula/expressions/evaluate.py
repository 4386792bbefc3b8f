"""Evaluate an expression by walking its tree. Only the functions of `functions.py` can run."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.formula.bases.samples import Sample
from shrinkage.formula.expressions.comparison import compare, contains
from shrinkage.formula.expressions.data import ModelData, Role
from shrinkage.formula.expressions.functions import (
    ELEMENTWISE,
    FACTORS,
    LEARNED,
    arguments,
    is_flag,
    operand_role,
)
from shrinkage.formula.syntax import COMPARISONS, CONNECTIVES, MEMBERSHIPS, Node
from shrinkage.tables.labels import TRUTH_LEVELS, Labels, factorize, recast

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}

# With "missing" halfway between false and true, "and" is a minimum and "or" a maximum.
_UNKNOWN = 0.5


class Evaluator:
    """Values are constants, tuples of them, `Labels`, or floats: (rows,), or (columns, rows) for a basis.

    `learned` holds what scale, poly and bs took from the data. It is filled on first use. If each row
    of the table stands for several, `repeats` counts them.
    """

    def __init__(self, table: ModelData, learned: dict[Node, Any] | None = None, repeats: Any = None) -> None:
        self.table, self._repeats = table, repeats
        self.learned = dict(learned or {})

    def variable(self, node: Node, role: Role) -> Any:
        """A model's variable on complete rows, refused where it is not finite."""
        if node.kind == "name":
            return self.table.kept(node.value, role)
        with np.errstate(all="ignore"):
            value = self._numbers(node) if role is Role.NUMBERS else self._value(node, role)
        if isinstance(value, Labels):
            faulty = value.codes < 0
        else:
            faulty = ~np.isfinite(np.atleast_2d(value)).all(axis=0)
        if faulty.any():
            raise ShrinkageError(
                f"{node.label!r} is infinite or undefined in {self.table.name_rows(faulty)}. "
                "Change the expression, or leave those rows out."
            )
        return value

    def labels(self, node: Node) -> Labels:
        """An expression as a factor, which may have missing labels."""
        if node.kind == "name":
            return self.table.kept(node.value, Role.LABELS)
        with np.errstate(all="ignore"):
            value = self._single(node, Role.LABELS)
        return value if isinstance(value, Labels) else factorize(pd.Series(value), node.label)

    def numbers(self, node: Node) -> Any:
        """An expression as a constant or a column of numbers, which may be missing or infinite."""
        with np.errstate(all="ignore"):
            return self._numbers(node)

    def group_labels(self, node: Node) -> Labels:
        """A grouping factor on complete rows, refused where it is undefined."""
        self.variable(node, Role.LABELS)
        return self.labels(node)

    def learn(self, call: Node, sample: Sample) -> Any:
        """The basis that a call of scale, poly or bs makes of these values."""
        settings = {_keyword(name): self._option(option) for name, option in arguments(call)[1].items()}
        with np.errstate(all="ignore"):
            return LEARNED[call.value](call.label, sample, **settings)

    def finite_argument(self, call: Node) -> Any:
        """The values that such a call learns from."""
        x = self.numbers(arguments(call)[0])
        return x[np.isfinite(x)]

    def truth(self, node: Node) -> Labels:
        with np.errstate(all="ignore"):
            return self._from_degrees(self._degrees(node))

    def _value(self, node: Node, role: Role) -> Any:
        match node.kind:
            case "name":
                return self.table.kept(node.value, role)
            case "constant":
                return node.value
            case "pi":
                if "pi" in self.table.columns:
                    raise ShrinkageError("pi is also a column. Write `pi` for the column, or 3.14159265359.")
                return np.pi
            case "list":
                return tuple(self._single(item, role) for item in node.args)
            case "parens":
                return self._value(node.args[0], role)
            case "prefix" if node.value == "!":
                return self._from_degrees(1 - self._degrees(node.args[0]))
            case "prefix":
                return _ARITHMETIC[node.value](0.0, self._numbers(node.args[0]))
            case "call":
                return self._call(node, role)
        return self._chain(node, operand_role(node, role))

    def _single(self, node: Node, role: Role) -> Any:
        value = self._value(node, role)
        if isinstance(value, Labels):
            return value
        if isinstance(value, tuple) or np.ndim(value) > 1:
            raise ShrinkageError(f"{node.label!r} has several values for each row, where one is needed.")
        return value

    def _numbers(self, node: Node) -> Any:
        value = self._single(node, Role.NUMBERS)
        if isinstance(value, Labels) and value.levels is TRUTH_LEVELS:
            return value.spread([0.0, 1.0], np.nan)
        if isinstance(value, Labels | str):
            raise ShrinkageError(f"{node.label!r} is a label, where a number is needed.")
        return value if isinstance(value, np.ndarray) else np.float64(value)

    def _degrees(self, node: Node) -> Any:
        value = self._single(node, Role.COMPARED)
        if isinstance(value, bool):
            return float(value)
        if not isinstance(value, Labels):
            raise ShrinkageError(f"{node.label!r} is not true or false. Compare it with something.")
        value = value.trimmed()
        degrees = np.asarray(recast(value.levels, "number"), np.float64)
        if (other := (degrees != 0) & (degrees != 1)).any():
            raise ShrinkageError(
                f"{node.label!r} is not true or false: it has {listing(value.levels[other], 3)}. "
                "Compare it with something."
            )
        return value.spread(degrees, _UNKNOWN)

    def _from_degrees(self, degrees: Any) -> Labels:
        degrees = np.broadcast_to(degrees, len(self.table))
        return Labels(np.where(degrees == _UNKNOWN, -1, degrees).astype(np.int32), TRUTH_LEVELS)

    def _chain(self, node: Node, role: Role) -> Any:
        if node.is_chain(*CONNECTIVES):
            join = np.minimum if "&" in node.value[0] else np.maximum
            return self._from_degrees(reduce(join, map(self._degrees, node.args)))
        if node.is_chain(*COMPARISONS, *MEMBERSHIPS):
            return self._comparisons(node, role)
        total = self._numbers(node.args[0])
        for sign, operand in zip(node.value, node.args[1:], strict=True):
            total = _ARITHMETIC[sign](total, self._numbers(operand))
        return total

    def _comparisons(self, node: Node, role: Role) -> Labels:
        """1 < x < 5 means what it does in mathematics."""
        degrees: Any = 1.0
        left = self._single(node.args[0], role)
        for sign, operand in zip(node.value, node.args[1:], strict=True):
            if sign in MEMBERSHIPS:  # a later link still compares the column, not the list
                answer = contains(left, self._value(operand, role), node.label)
            else:
                right = self._single(operand, role)
                answer, left = compare(sign, left, right, node.label), right
            by_answer = [1.0, 0.0] if sign == "not in" else [0.0, 1.0]
            degrees = np.minimum(degrees, answer.spread(by_answer, _UNKNOWN))
        return self._from_degrees(degrees)

    def _call(self, node: Node, role: Role) -> Any:
        first, options = arguments(node)
        if node.value == "I":
            return self._value(first, role)
        if node.value in FACTORS:
            return self.labels(first)
        x = self._numbers(first)
        if node.value in ELEMENTWISE:
            result = ELEMENTWISE[node.value](x)
            return result / np.log(self._numbers(options["base"])) if options else result
        if node not in self.learned:
            if not (finite := np.isfinite(x)).any():
                return x
            repeats = None if self._repeats is None else self._repeats[self.table.rows][finite]
            self.learned[node] = self.learn(node, Sample(x[finite], repeats))
        basis = self.learned[node](x)
        return basis[0] if basis.ndim > 1 and len(basis) == 1 else basis

    def _option(self, node: Node) -> Any:
        value = node.code == "T" if is_flag(node) else self._value(node, Role.NUMBERS)
        if isinstance(value, Labels):
            raise ShrinkageError(f"The option {node.label!r} must be a plain constant.")
        return value


def _keyword(option: str) -> str:
    return "boundary" if option == "Boundary.knots" else option
