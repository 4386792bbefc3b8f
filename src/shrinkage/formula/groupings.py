"""The right of a bar -> its grouping factors."""

from collections.abc import Collection
from typing import NamedTuple

from shrinkage.core.errors import ShrinkageError
from shrinkage.formula.expressions.functions import FACTORS, arguments
from shrinkage.formula.syntax import Node, column, read_expression

MAX_RANDOM_TERMS = 100
MAX_MEMBERS = 200

_ONE = Node("1", "1", "constant", 1)


class WrittenGroup(NamedTuple):
    """The factors that are crossed, or the members of mm() with a weight for each."""

    name: str
    factors: tuple[Node, ...]
    weights: tuple[Node, ...] = ()

    @property
    def key(self) -> frozenset[object]:
        """The same however the group is spelled: a:b is b:a."""
        return frozenset(zip(self.factors, self.weights, strict=True) if self.weights else self.factors)

    @property
    def weighted_name(self) -> str:
        """For where two terms have the same members."""
        if all(weight == _ONE for weight in self.weights):
            return self.name
        return f"{self.name[:-1]}, weights = c({', '.join(weight.label for weight in self.weights)}))"


def written_groups(node: Node) -> list[WrittenGroup]:
    """a/b gives a and b:a, as lme4 names them."""
    node = node.unwrapped()
    if node.is_call("mm"):
        return [_members(node)]
    groups = []
    for written in _crossings(node):
        parts = {without_factor(part): part.label for part in written}
        groups.append(WrittenGroup(":".join(parts.values()), tuple(parts)))
    return groups


def as_named(name: str, names: Collection[str]) -> str:
    """An mm() among `names` however it is spaced, and with or without its weights. Others stay as given."""
    if name in names or not str(name).startswith("mm("):
        return name
    group = written_groups(read_expression(name, "grouping factor"))[0]
    return next((own for own in (group.weighted_name, group.name) if own in names), name)


def as_variable(node: Node) -> Node:
    """A node in a variable's place, where pi is a column."""
    if node.code == ".":
        raise ShrinkageError("A formula cannot use '.' for all other columns. Name them.")
    return column("pi") if node.kind == "pi" else node


def without_factor(node: Node) -> Node:
    return without_factor(arguments(node)[0].unwrapped()) if node.is_call(*FACTORS) else node


def check_random_count(count: int) -> None:
    if count > MAX_RANDOM_TERMS:
        raise ShrinkageError(f"A formula is limited to {MAX_RANDOM_TERMS} random terms. Use fewer.")


def _crossings(node: Node) -> list[tuple[Node, ...]]:
    node = node.unwrapped()
    if node.is_call("mm"):
        raise ShrinkageError(
            f"{node.label!r} cannot be crossed or nested, since a row has several of its levels. Give it a "
            "term of its own; for members within a group, join the two labels in each member's column."
        )
    if node.kind in ("name", "pi", "call"):
        return [(as_variable(node),)]
    if node.kind == "chain" and set(node.value) == {"+"}:
        raise _sum_refusal(node)
    if node.kind != "chain" or not set(node.value) <= {"/", ":", "*"}:
        raise ShrinkageError(
            f"{node.label!r} is not a grouping factor. Write a column, a:b, a/b or mm(a, b) after the bar."
        )
    left = _crossings(node.args[0])
    for sign, arg in zip(node.value, node.args[1:], strict=True):
        right = _crossings(arg)
        if sign == "/":
            outer = tuple(dict.fromkeys(part for term in sorted(left, key=len)[::-1] for part in term))
            left = left + [inner + outer for inner in right]
        else:
            crossed = [tuple(dict.fromkeys(a + b)) for a in left for b in right]
            left = crossed if sign == ":" else left + right + crossed
        check_random_count(max(len(left), *map(len, left)))
    return left


def _sum_refusal(node: Node) -> ShrinkageError:
    labels = [arg.code for arg in node.args]
    separate = " + ".join(f"(1 | {label})" for label in labels)
    if not all(arg.kind == "name" for arg in node.args):
        return ShrinkageError(f"{node.label!r} is not one grouping factor. Write {separate}.")
    return ShrinkageError(
        f"{node.label!r} after a bar could mean two things. For members of one population, such as the "
        f"players in a line-up, write (1 | mm({', '.join(labels)})). For separate factors, write {separate}."
    )


def _members(call: Node) -> WrittenGroup:
    given = list(zip(call.keywords, call.args, strict=True))
    members = tuple(as_variable(without_factor(arg.unwrapped())) for keyword, arg in given if keyword is None)
    options = [(keyword, arg) for keyword, arg in given if keyword is not None]
    if not members or [keyword for keyword, _ in options] not in ([], ["weights"]):
        raise ShrinkageError(
            f"{call.label!r} has the wrong arguments. Write mm(a, b) or mm(a, b, weights = c(w1, w2)). "
            "Weights are used as given, and not rescaled."
        )
    if len(members) > MAX_MEMBERS:
        raise ShrinkageError(f"mm() is limited to {MAX_MEMBERS} members in a row.")
    for place, member in enumerate(members):
        if member.kind != "name":
            raise ShrinkageError(
                f"The member {member.label!r} is not a column. "
                "Write mm(a, b), or mm(a, b, weights = c(1, -1))."
            )
        if member in members[:place]:
            raise ShrinkageError(f"{call.label!r} has {member.label!r} twice. Name each column once.")
    weights = _weights(options[0][1].unwrapped(), len(members)) if options else tuple(_ONE for _ in members)
    return WrittenGroup(f"mm({', '.join(member.label for member in members)})", members, weights)


def _weights(node: Node, count: int) -> tuple[Node, ...]:
    weights = node.args if node.kind == "list" or node.is_call("cbind") else (node,)
    if len(weights) != count:
        raise ShrinkageError(
            f"mm() needs a weight for each member, {count} in all, and {node.label!r} has {len(weights)}. "
            "List them as in mm(a, b, weights = c(w1, w2))."
        )
    return weights
