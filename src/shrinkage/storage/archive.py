"""A document as one zip file: `format.json`, `document.json`, and a `.npy` file for each array."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from shrinkage.core import memory
from shrinkage.core.errors import ShrinkageError
from shrinkage.storage.values import from_json, to_json
from shrinkage.tables.files.writing import check_destination, write_bytes

FORMAT = "shrinkage"
VERSION = 1
# We write no compression. This much lets a file through that was unpacked and zipped again.
MOST_EXPANSION = 20
ARRAY_KINDS = "biufmM"


def write(path: str | os.PathLike[str], document: Any) -> None:
    """Write whole or not at all. The same document always gives the same bytes."""
    path = Path(path)
    check_destination(path, [])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:

        def add(array: np.ndarray) -> str:
            if array.dtype.kind not in ARRAY_KINDS:
                raise ShrinkageError(f"Cannot save an array of {array.dtype}.")
            name = f"arrays/{len(file.filelist)}.npy"
            with file.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            return name

        file.writestr(zipfile.ZipInfo("format.json"), json.dumps({"format": FORMAT, "version": VERSION}))
        text = json.dumps(to_json(document, add), allow_nan=False, separators=(",", ":"))
        file.writestr(zipfile.ZipInfo("document.json"), text)
    write_bytes(path, content.getvalue())


def read(path: str | os.PathLike[str]) -> Any:
    """The document that `write` was given."""
    path = Path(path)
    try:
        with path.open("rb") as source:
            start = source.read(2)
            if start != b"PK":
                raise _foreign(path, pickle=start.startswith(b"\x80"))
            with refusing_damage(path):
                file, size = zipfile.ZipFile(source), os.fstat(source.fileno()).st_size
            _check(file, path, size)
            with refusing_damage(path):
                return _document(file)
    except OSError as error:
        raise ShrinkageError(f"Cannot read {str(path)!r}: {error.strerror}.") from None


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Damage can raise nearly anything, in zipfile, NumPy, pandas or here."""
    try:
        yield
    except Exception as error:
        raise ShrinkageError(
            f"{str(path)!r} is damaged or cut short, and cannot be loaded. Copy or save it again."
        ) from error


def _foreign(path: Path, pickle: bool = False) -> ShrinkageError:
    cause = " It looks like a pickle, which could run code and is never opened." if pickle else ""
    return ShrinkageError(f"{str(path)!r} is not a result saved by shrinkage.{cause}")


def _check(file: zipfile.ZipFile, path: Path, size: int) -> None:
    if "format.json" not in file.namelist():
        raise _foreign(path)
    if (unpacked := sum(member.file_size for member in file.filelist)) > MOST_EXPANSION * size:
        raise ShrinkageError(
            f"{str(path)!r} would expand to over {MOST_EXPANSION} times its size, as no saved result does."
        )
    memory.require(2 * unpacked, f"Loading {str(path)!r}", "Use a machine with more.")
    with refusing_damage(path):
        header = json.loads(_content(file, "format.json"))
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _foreign(path)
    with refusing_damage(path):
        version = header["version"]
        if type(version) is not int or version < 1:
            raise ValueError("not a version")
    if version > VERSION:
        raise ShrinkageError(
            f"{str(path)!r} was saved by a later version of shrinkage, in format {version}; this one reads "
            f"formats up to {VERSION}. Upgrade shrinkage to open it."
        )


def _content(file: zipfile.ZipFile, name: str) -> bytes:
    """No more than the member claims to hold, which zipfile can promise for these methods alone."""
    member = file.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("an unknown compression")
    with file.open(member) as content:
        return content.read(member.file_size + 1)  # Reaching the end is what tests the checksum.


def _document(file: zipfile.ZipFile) -> Any:
    unread = set(file.namelist())

    def take(name: str) -> np.ndarray:
        unread.remove(name)  # Once each, or a small file could fill the memory with copies.
        array = np.lib.format.read_array(io.BytesIO(_content(file, name)), allow_pickle=False)
        if array.dtype.kind not in ARRAY_KINDS:
            raise ValueError("not an array of numbers")
        return array

    return from_json(json.loads(_content(file, "document.json")), take)
