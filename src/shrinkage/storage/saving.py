"""`save` and `load`."""

import os
from pathlib import Path
from typing import Any

from shrinkage import __version__
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress
from shrinkage.storage import archive
from shrinkage.storage.kinds import KINDS


@progress("Saving")
def save(result: Any, path: str | os.PathLike[str], *, rows: bool = False) -> None:
    """Write a result to one file, whole or not at all, for `load` in this release or any later one.

    The file holds none of the data's rows unless `rows` is true.
    """
    kind = next((kind for kind in KINDS if type(result) is kind.type), None)
    if kind is None:
        raise ShrinkageError(
            f"Cannot save a result of type {type(result).__name__}. Save the estimates of means or rates, "
            "a mixed model's fit or a league's fit, as in save(result, path)."
        )
    archive.write(path, {"kind": kind.name, "release": __version__, "result": kind.describe(result, rows)})


@progress("Loading")
def load(path: str | os.PathLike[str]) -> Any:
    """The result that `save` wrote. Nothing in the file is run as code."""
    document = archive.read(path)
    with archive.refusing_damage(Path(path)):
        name, described = document["kind"], document["result"]
        kind = {kind.name: kind for kind in KINDS}.get(name)
        if kind is not None:
            return kind.restore(described)
    raise ShrinkageError(
        f"{os.fspath(path)!r} holds a kind of result, {str(name)[:40]!r}, that this version does not know. "
        "Upgrade shrinkage to open it."
    )
