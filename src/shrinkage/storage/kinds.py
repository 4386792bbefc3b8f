"""The kinds of result that can be saved. A file names its kind, and never a class or a module."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Kind(NamedTuple):
    name: str  # Stored in files, so it never changes.
    type: type  # Matched exactly: a subclass may hold more than this kind describes.
    describe: Callable[[Any, bool], dict]  # From a result, and whether to keep its rows.
    restore: Callable[[dict], Any]


KINDS: list[Kind] = []
