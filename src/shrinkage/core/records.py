"""Immutable records, and functions of them that are worked out only once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar


@dataclass(frozen=True, eq=False)
class Record:
    """Its fields are all that it is, and all that a pickle of it holds."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


Owner = TypeVar("Owner", bound=Record)
Value = TypeVar("Value")
Keys = ParamSpec("Keys")


def remembered(
    function: Callable[Concatenate[Owner, Keys], Value],
) -> Callable[Concatenate[Owner, Keys], Value]:
    """Keep a function's value for as long as its record lives. It must depend on its arguments alone."""

    @wraps(function)
    def recall(record: Owner, /, *keys: Keys.args, **named: Keys.kwargs) -> Value:
        if (key := (recall, *keys, *named.items())) not in (known := _known(record)):
            known.setdefault(key, function(record, *keys, **named))
        return known[key]

    return recall


def remember(function: Callable[..., Value], record: Record, value: Value, *keys: Hashable) -> None:
    """Hand a remembered function the value that it would work out, where that is already at hand."""
    _known(record)[function, *keys] = value


def _known(record: Record) -> dict[Any, Any]:
    return vars(record).setdefault("_known", {})
