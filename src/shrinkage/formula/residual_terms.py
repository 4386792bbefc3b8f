"""The text of residual=, such as "ar1(week | id)" -> the covariance that it names, and its variables."""

import re
from dataclasses import dataclass
from typing import Literal

from shrinkage.core.errors import ShrinkageError
from shrinkage.formula.covariances import covariance_arguments
from shrinkage.formula.expressions.data import Read, Role
from shrinkage.formula.expressions.functions import column_reads
from shrinkage.formula.groupings import WrittenGroup, as_variable, written_groups
from shrinkage.formula.syntax import Node, read_expression

ResidualKind = Literal["diag", "ar1", "car1", "cs", "us", "field"]

# Each name's kind, and whether it has one variance: None leaves that to `hom`.
_NAMES: dict[str, tuple[ResidualKind, bool | None]] = {
    "diag": ("diag", False),
    "us": ("us", False),
    "ar1": ("ar1", None),
    "car1": ("car1", None),
    "cs": ("cs", None),
    "ar1h": ("ar1", False),
    "hetar1": ("ar1", False),
    "csh": ("cs", False),
    "homcs": ("cs", True),
}
_CHOICES = "Write diag(site), ar1(t | id), car1(t | id), cs(visit | id), us(visit | id) or ar1(row):ar1(col)."
_FROM_MMRM = ("us", "ar1h", "csh")  # nlme has no such names, so a/b is not its nesting
_FROM_NLME = {
    "corAR1": "ar1(t | id)",
    "corCAR1": "car1(t | id)",
    "corCompSymm": "cs(1 | id)",
    "corSymm": "us(visit | id)",
    "varIdent": "diag(site)",
}


@dataclass(frozen=True)
class ResidualFormula:
    """A parsed residual covariance.

    `positions` place a row within its subject: a time, a visit, or a field's row and column. For diag they
    are the factors whose combinations each have a variance. `names` labels them.
    """

    text: str
    kind: ResidualKind
    homogeneous: bool
    names: tuple[str, ...]
    positions: tuple[Node, ...]
    subject: WrittenGroup | None

    @property
    def subjects(self) -> tuple[Node, ...]:
        return self.subject.factors if self.subject else ()

    @property
    def reads(self) -> list[Read]:
        return [
            read for node in (*self.positions, *self.subjects) for read in column_reads(node, Role.LABELS)
        ]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name, _ in self.reads))

    @property
    def label_columns(self) -> tuple[str, ...]:
        """Those that only name things. A time or a visit keeps its type, which gives its order."""
        nodes = self.positions if self.kind == "diag" else self.subjects
        return tuple(node.value for node in nodes if node.kind == "name")


def parse_residual(text: str) -> ResidualFormula:
    """Parse a residual covariance, such as "us(visit | subject)" or "ar1(row):ar1(col) | site"."""
    if not isinstance(text, str):
        raise ShrinkageError(f"residual is text, such as 'ar1(week | id)', not a {type(text).__name__}.")
    if (named := re.match(r"\s*(\w+)\(", text)) and named[1] in _FROM_NLME:
        raise ShrinkageError(f"For nlme's {named[1]}(), write residual={_FROM_NLME[named[1]]!r}.")
    node, outer = _split(read_expression(text.strip().removeprefix("~"), "residual"))
    calls = [arg.unwrapped() for arg in node.args] if node.is_chain(":") else [node]
    if not all(call.is_call(*_NAMES) for call in calls):
        raise ShrinkageError(f"{node.label!r} is not a residual covariance. {_CHOICES}")
    parsed = _single(text, node, outer) if len(calls) == 1 else _field(text, calls, outer)
    if set(parsed.positions) & set(parsed.subjects):
        raise ShrinkageError(f"The residual {text!r} has the same variable on both sides of its bar.")
    parsed.reads  # noqa: B018 (refuses what could not be evaluated on any data)
    return parsed


def _single(text: str, call: Node, outer: Node | None) -> ResidualFormula:
    kind, settled = _NAMES[call.value]
    inside, hom = covariance_arguments(call, settled is None)
    homogeneous = hom is not False if settled is None else settled
    left, inner = _split(inside)
    subject = _subject([inner, outer])
    if call.value in _FROM_MMRM and (written := inner or outer) and written.is_chain("/"):
        raise ShrinkageError(
            f"In mmrm, {written.label!r} asks for a covariance in each group, which is not offered. For one "
            f"that all subjects share, write {call.value}({left.code} | {written.code.replace('/', ':')})."
        )
    if kind == "diag":
        if subject or left.is_chain("+", "*"):
            raise ShrinkageError(
                "A residual's diag() takes the factor whose levels each have a variance, and no bar. "
                "Write diag(site), or diag(site:year)."
            )
        group = _group(left)
        return ResidualFormula(text, kind, False, (group.name,), group.factors, None)
    if subject is None and kind in ("cs", "us"):
        raise ShrinkageError(f"{call.label!r} needs the subject. Write {call.value}(visit | id).")
    if left.code == "1" and kind == "cs" and homogeneous:
        return ResidualFormula(text, kind, True, (), (), subject)
    position = _position(left, call)
    return ResidualFormula(text, kind, homogeneous, (position.label,), (position,), subject)


def _field(text: str, calls: list[Node], outer: Node | None) -> ResidualFormula:
    if len(calls) != 2 or not all(call.is_call("ar1") for call in calls):
        raise ShrinkageError("The only product of residual covariances is a field: ar1(row):ar1(col).")
    sides = [_split(covariance_arguments(call, False)[0]) for call in calls]
    row, column = (_position(left, call) for (left, _), call in zip(sides, calls, strict=True))
    if row == column:
        raise ShrinkageError(f"A field needs two directions, and has {row.label!r} twice.")
    subject = _subject([sides[0][1], sides[1][1], outer])
    return ResidualFormula(text, "field", True, (row.label, column.label), (row, column), subject)


def _split(node: Node) -> tuple[Node, Node | None]:
    """What stands before a bar, and after it."""
    node = node.unwrapped()
    if not node.is_chain("|", "||"):
        return node, None
    if node.value != ("|",):
        raise ShrinkageError(f"{node.label!r} needs a single bar. {_CHOICES}")
    return node.args[0].unwrapped(), node.args[1].unwrapped()


def _position(node: Node, call: Node) -> Node:
    if node.kind == "chain" and node.value == ("+",) and node.args[0].code == "0":  # as in a random term
        node = node.args[1].unwrapped()
    if node.kind not in ("name", "pi", "call"):
        raise ShrinkageError(
            f"{call.label!r} needs one column that gives each row's time or visit, as in "
            f"{call.value}(week | id). Put arithmetic in I()."
        )
    return as_variable(node)


def _subject(nodes: list[Node | None]) -> WrittenGroup | None:
    groups = [_group(node) for node in nodes if node is not None]
    if len({group.key for group in groups}) > 1:
        raise ShrinkageError(
            "The residual has different groups after its bars. Give it one, such as site:year."
        )
    return groups[0] if groups else None


def _group(node: Node) -> WrittenGroup:
    """The finest of the groups: a/b is each b within its a."""
    if node.is_call("mm") or node.is_chain("+"):
        raise ShrinkageError(
            f"A residual belongs to one group, not to {node.label!r}. Write a column, or a:b."
        )
    return written_groups(node)[-1]
