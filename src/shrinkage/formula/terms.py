"""A formula's tree -> its terms, in R's order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_

from shrinkage.core.errors import ShrinkageError
from shrinkage.formula.covariances import COVARIANCES, NamedCovariance, bar_and_covariance
from shrinkage.formula.expressions.data import Read, Role
from shrinkage.formula.expressions.functions import arguments, column_reads, reads
from shrinkage.formula.groupings import (
    WrittenGroup,
    as_variable,
    check_random_count,
    without_factor,
    written_groups,
)
from shrinkage.formula.syntax import Node, read_formula

MAX_TERMS = 2_000
MAX_PRODUCTS = 200_000

Term = tuple[Node, ...]  # the variables that an interaction multiplies


@dataclass(frozen=True)
class Terms:
    """The columns of one model matrix: main effects first, then interactions by degree."""

    intercept: bool
    terms: tuple[Term, ...]

    @property
    def variables(self) -> list[Node]:
        return variables_of([self])


@dataclass(frozen=True)
class RandomTerms:
    """Everything that a formula puts on one grouping factor."""

    name: str
    factors: tuple[Node, ...]  # crossed, or the members of mm()
    effects: tuple[tuple[Terms, NamedCovariance], ...]  # each left side of a bar
    weights: tuple[Node, ...] = ()  # one for each member of mm(), and none otherwise


@dataclass(frozen=True)
class Formula:
    """A parsed formula.

    Attributes
    ----------
    text : str
    response : str or None
        The left side, or None if the formula is one-sided.
    columns : tuple of str
        Every data column that the formula reads.
    label_columns : tuple of str
        Those used as grouping factors or in factor().
    number_columns : tuple of str
        Those used in arithmetic, in functions or in offset().
    """

    text: str
    response: str | None
    columns: tuple[str, ...]
    label_columns: tuple[str, ...]
    number_columns: tuple[str, ...]
    outcomes: tuple[Node, ...]  # the response, or the two columns of cbind
    fixed: Terms
    offsets: tuple[Node, ...]
    random: tuple[RandomTerms, ...]
    right_reads: tuple[Read, ...]  # what every row needs, so not the members of mm() or their weights
    member_reads: tuple[Read, ...]

    def matrices(self, groupings: Iterable[int] | None = None) -> list[Terms]:
        """The fixed terms, then the random terms on these grouping factors, or on all."""
        groups = self.random if groupings is None else [self.random[k] for k in groupings]
        return [self.fixed, *(terms for group in groups for terms, _ in group.effects)]

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"


def parse(text: str) -> Formula:
    """Parse a formula in lme4's language, such as "y ~ x + (1 + x | g)", or its right side alone."""
    if not isinstance(text, str):
        raise ShrinkageError(f"A formula is text, such as 'y ~ x + (1 | g)', not a {type(text).__name__}.")
    return _parse(text)


def variables_of(matrices: Iterable[Terms]) -> list[Node]:
    return list(dict.fromkeys(variable for terms in matrices for term in terms.terms for variable in term))


def covariate_reads(terms: Iterable[Terms], offsets: Iterable[Node] = ()) -> Iterator[Read]:
    for variable in variables_of(terms):
        yield from column_reads(variable, Role.EITHER)
    for offset in offsets:
        yield from column_reads(offset, Role.NUMBERS)


@lru_cache(maxsize=256)
def _parse(text: str) -> Formula:
    left, right = read_formula(text)
    if right.is_chain("|", "||"):
        raise ShrinkageError("Put each random term in parentheses, as in y ~ x + (1 | g).")
    budget = _Budget()
    expansion = _TermAlgebra(budget, top=True)
    fixed = expansion.terms(right)
    random = _merged(expansion.bars, budget)
    outcomes = _outcomes(left)
    if any((outcome,) in fixed.terms for outcome in outcomes):
        raise ShrinkageError("The response is also a term of the formula. Remove it from the right side.")

    role = Role.EITHER if len(outcomes) == 1 else Role.NUMBERS
    left_reads = [read for outcome in outcomes for read in column_reads(outcome, role)]
    right_reads = list(covariate_reads([fixed], expansion.offsets))
    member_reads: list[Read] = []
    for group in random:
        right_reads += covariate_reads(terms for terms, _ in group.effects)
        factor_reads = [read for factor in group.factors for read in column_reads(factor, Role.LABELS)]
        if group.weights:
            member_reads += factor_reads
            member_reads += (read for weight in group.weights for read in reads(weight, Role.NUMBERS))
        else:
            right_reads += factor_reads
    every_read = left_reads + right_reads + member_reads

    def columns(*roles: Role) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name, role in every_read if role in roles))

    return Formula(
        text=text,
        response=None if left is None else left.label,
        columns=columns(*Role),
        label_columns=columns(Role.LABELS),
        number_columns=columns(Role.NUMBERS),
        outcomes=outcomes,
        fixed=fixed,
        offsets=tuple(expansion.offsets),
        random=random,
        right_reads=tuple(dict.fromkeys(right_reads)),
        member_reads=tuple(dict.fromkeys(member_reads)),
    )


def _outcomes(left: Node | None) -> tuple[Node, ...]:
    if left is None:
        return ()
    left = left.unwrapped()
    return left.args if left.is_call("cbind") and len(left.args) == 2 else (as_variable(left),)


class _Budget:
    """Stops a short formula such as (a + b + ...)^20 from expanding without end."""

    def __init__(self) -> None:
        self.products = 0

    def spend(self, products: int, terms: int = 0) -> None:
        self.products += products
        if self.products > MAX_PRODUCTS or terms > MAX_TERMS:
            raise ShrinkageError(
                f"The formula expands past the limit of {MAX_TERMS:,} terms, or {MAX_PRODUCTS:,} products "
                "of terms. Use fewer interactions."
            )


class _TermAlgebra:
    """Wilkinson and Rogers's algebra. A term is a set of variables, held as the bits of an integer."""

    def __init__(self, budget: _Budget, top: bool = False) -> None:
        self.budget, self.top = budget, top
        self.intercept = True
        self.bits: dict[Node, int] = {}
        self.bars: list[Node] = []
        self.offsets: dict[Node, None] = {}

    def terms(self, node: Node) -> Terms:
        masks = sorted(self.expand(node, True, self.top), key=int.bit_count)
        variables = list(self.bits)
        return Terms(self.intercept, tuple(tuple(variables[i] for i in _set_bits(mask)) for mask in masks))

    def expand(self, node: Node, adding: bool, top: bool) -> list[int]:
        """`top` says that the node is simply added to the fixed terms, as bars and offsets must be."""
        node = node.unwrapped()
        if node.code in ("0", "1"):
            self.intercept = (node.code == "1") == adding
            return []
        if node.is_chain("|", "||") or node.is_call("offset", *COVARIANCES):
            self.set_aside(node, top and adding)
            return []
        if node.kind == "prefix" and node.value in "+-":
            return self.sum([node.value], node.args, adding, top)
        if node.is_chain("+", "-"):
            return self.sum(["+", *node.value], node.args, adding, top)
        if node.is_chain("^"):
            return self.power(node, adding)
        if node.is_chain("*", "/", ":", "%in%"):
            return self.product(node, adding)
        if node.kind in ("constant", "list"):
            raise ShrinkageError(
                f"{node.label!r} is not a term. Put arithmetic in I(), and an odd name in back-quotes."
            )
        self.budget.spend(0, len(self.bits))
        return [self.bits.setdefault(as_variable(node), 1 << len(self.bits))]

    def set_aside(self, node: Node, allowed: bool) -> None:
        if not allowed:
            raise ShrinkageError(
                f"{node.label!r} can only be added to the formula, with +, as a term of its own."
            )
        if node.is_call("offset"):
            self.offsets[arguments(node)[0]] = None
        else:
            self.bars.append(node)

    def sum(self, signs: list[str], args: tuple[Node, ...], adding: bool, top: bool) -> list[int]:
        masks: dict[int, None] = {}
        for sign, arg in zip(signs, args, strict=True):
            for mask in self.expand(arg, adding == (sign == "+"), top and sign == "+"):
                if sign == "+":
                    masks[mask] = None
                else:
                    masks.pop(mask, None)
            self.budget.spend(0, len(masks))
        return list(masks)

    def product(self, node: Node, adding: bool) -> list[int]:
        left = self.operand(node, node.args[0], adding)
        for sign, arg in zip(node.value, node.args[1:], strict=True):
            right = self.operand(node, arg, adding)
            if sign == "%in%":
                left = self.crossed(left, [_union(right)])
            elif sign == "/":
                left = self.distinct(left + self.crossed([_union(left)], right))
            else:
                main_effects = left + right if sign == "*" else []
                left = self.distinct(main_effects + self.crossed(left, right))
        return left

    def power(self, node: Node, adding: bool) -> list[int]:
        base, exponent = node.args[0], node.args[1].unwrapped()
        if not exponent.code.isdigit() or exponent.kind != "constant" or exponent.value < 1:
            raise ShrinkageError(f"The power in {node.label!r} must be 1, 2, 3 or so. Put arithmetic in I().")
        masks = single = self.operand(node, base, adding)
        if len(single) == 1 and exponent.value > 1:
            # R reads x^2 as x, which is never what was meant.
            raise ShrinkageError(f"In a formula, {node.label!r} is not a power. Write I({node.label}).")
        for _ in range(min(int(exponent.value), len(single)) - 1):
            masks = self.crossed(single, masks)
        return masks

    def operand(self, whole: Node, node: Node, adding: bool) -> list[int]:
        if not (masks := self.expand(node, adding, False)):
            raise ShrinkageError(f"{whole.label!r} is an interaction with nothing. Put arithmetic in I().")
        return masks

    def crossed(self, left: list[int], right: list[int]) -> list[int]:
        self.budget.spend(len(left) * len(right))
        return self.distinct([a | b for a in left for b in right])

    def distinct(self, masks: list[int]) -> list[int]:
        masks = list(dict.fromkeys(masks))
        self.budget.spend(len(masks), len(masks))
        return masks


def _union(masks: list[int]) -> int:
    return reduce(or_, masks)


def _set_bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _merged(written: list[Node], budget: _Budget) -> tuple[RandomTerms, ...]:
    groups: dict[frozenset[object], WrittenGroup] = {}
    effects: dict[frozenset[object], list[tuple[Terms, NamedCovariance]]] = {}
    count = 0
    for term in written:
        bar, covariance = bar_and_covariance(term)
        terms = _effects(bar, covariance, budget)
        for group in written_groups(bar.args[1]):
            count += 1
            check_random_count(count)
            groups.setdefault(group.key, group)
            effects.setdefault(group.key, []).append((terms, covariance))
    names = Counter(group.name for group in groups.values())
    merged = []
    for key, group in groups.items():
        name = group.name if names[group.name] == 1 else group.weighted_name
        merged.append(RandomTerms(name, group.factors, tuple(effects[key]), group.weights))
    return tuple(merged)


def _effects(bar: Node, covariance: NamedCovariance, budget: _Budget) -> Terms:
    if len(bar.args) > 2:
        raise ShrinkageError(f"{bar.label!r} has more than one bar. Write each as its own term.")
    terms = _TermAlgebra(budget).terms(bar.args[0])
    if not terms.intercept and not terms.terms:
        raise ShrinkageError(f"({bar.label}) has no effects. Write 1 before the bar for an intercept.")
    if terms.intercept and covariance.kind == "ar1":
        time = without_factor(terms.variables[0]).code if terms.terms else "week"
        group = bar.args[1].code
        raise ShrinkageError(
            f"In ar1({bar.label}), the intercept would count as the first time. Write "
            f"ar1(0 + factor({time}) | {group}), and add (1 | {group}) for an effect that lasts. For "
            f"correlated residuals, as in nlme and mmrm, give residual='ar1({time} | {group})' instead."
        )
    return terms
