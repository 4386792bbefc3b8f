"""The one reader behind every command."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from shrinkage.core import memory
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress
from shrinkage.tables.files import convert
from shrinkage.tables.files.cells import Cells
from shrinkage.tables.files.decoding import decoded
from shrinkage.tables.files.delimited import split_text
from shrinkage.tables.files.parquet import split_parquet
from shrinkage.tables.files.workbook import split_workbook

FilePath = str | os.PathLike[str]

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MEMORY_PER_BYTE = 8
ERROR_PAGE = re.compile(
    r"(?is)(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body|title|h1|error)[\s>]"
    r"|((error )?[45]\d\d\b[: -]*[a-z ]*|not found|forbidden|access denied|too many requests)\.?$"
    r'|\{\s*"(errors?|message|detail)"\s*:'
)


@progress("Reading")
def read_table(
    path: FilePath,
    *,
    labels: Collection[str] = (),
    numbers: Collection[str] = (),
    wanted: Collection[str] = (),
    members: Collection[Sequence[str]] = (),
    optional: Collection[str] = (),
    rest: bool = False,
    kept: Collection[str] = (),
    like: pd.DataFrame | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table as people save it: delimited text, gzip, Parquet or a workbook.

    Parameters
    ----------
    path
        A file, or "-" for standard input. Its content, not its name, tells its kind.
    labels, numbers, wanted
        The columns to read as labels, as numbers, and as whichever they hold. A heading that
        differs in case or padding takes the spelling given here. With none, every column is read.
    members
        Sets of those labels that each name one population, as the columns of an mm() do.
    optional
        Those of these columns that the file may lack.
    rest
        Add the other columns as they stand, so that nothing in them is refused.
    kept
        Further columns to put first, as they stand.
    like
        A table read earlier. Those of its columns that this file has are read, with the same types.
        So are those of `wanted`.
    encoding
        That of a text file, such as "cp1250". By default it is detected.

    Returns
    -------
    DataFrame
        Indexed by row number, as a spreadsheet shows it.
    """
    names = list(dict.fromkeys([*wanted, *numbers, *labels] if like is None else [*like.columns, *wanted]))
    cells = read_cells(path, [*names, *kept], encoding)
    names = [name for name in names if cells.find(name) or (like is None and name not in optional)]
    positions = {name: cells.position(name) for name in names} or ({} if rest else cells.distinct_names())

    pooled: dict[str, pd.Series] = {}
    for population in members:
        found = [name for name in population if name in positions]
        pooled.update(zip(found, convert.as_members(cells, [positions[name] for name in found]), strict=True))

    def typed(name: str, at: int) -> pd.Series:
        cells.refuse_errors(at)
        if name in pooled:
            return pooled[name]
        if like is not None and name in like:
            return convert.as_before(cells, at, like[name], label=name in labels)
        if name in numbers:
            return convert.as_numbers(cells, at)
        return convert.as_labels(cells, at) if name in labels else convert.as_found(cells, at)

    columns = {name: typed(name, at) for name, at in positions.items()}
    if rest:
        used = {at for name in names for at in cells.find(name)}
        others = {name: at for name, at in cells.distinct_names().items() if at not in used}
        columns |= {name: convert.as_stored(cells, at) for name, at in others.items()}
    extra = [name for name in kept if cells.position(name) not in positions.values()]
    return pd.DataFrame(stored_columns(cells, extra) | columns, cells.index, copy=False)


def stored_columns(cells: Cells, names: Collection[str]) -> dict[str, pd.Series]:
    """Those columns as the file has them."""
    return {name: convert.as_stored(cells, cells.position(name)) for name in names}


def read_cells(
    path: FilePath, names: Collection[str] = (), encoding: str | None = None, wide: bool = False
) -> Cells:
    """Read a table's cells without interpreting them.

    `names` are headings to look for. They help to find the sheet, the separator and the header,
    and need not all be there. A `wide` table is known to have several columns, and a label for each row.
    """
    source = "standard input" if path == "-" else repr(os.fspath(path))
    content = _content(path, source)
    if content.startswith(PARQUET) and b"\0" in content:
        return split_parquet(content, source)
    if content.startswith(WORKBOOKS):
        return split_workbook(content, source, names)
    text = decoded(content, source, encoding)
    del content  # a large file is copied several times more
    if ERROR_PAGE.match(text[:1000].strip()):
        raise ShrinkageError(
            f"{source} holds a web page or a server's error page, not a table. Download the data again."
        )
    return split_text(text, source, names, wide)


def _content(path: FilePath, source: str) -> bytes:
    try:
        if path != "-":
            _require_memory(os.path.getsize(path), source)
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        content = gzip.decompress(content) if content.startswith(GZIP) else content
    except FileNotFoundError:
        raise ShrinkageError(f"There is no file {source}. Check its name and folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ShrinkageError(f"Cannot unpack {source}: it is damaged or cut short. Copy it again.") from None
    except OSError as error:
        raise ShrinkageError(f"Cannot read {source}: {error.strerror}.") from None
    if not content or content.isspace():
        raise ShrinkageError(f"There is nothing in {source}. It needs a header and rows of data.")
    _require_memory(len(content), source)
    return content


def _require_memory(size: int, source: str) -> None:
    memory.require(size * MEMORY_PER_BYTE, f"Reading {source}", "Keep only the columns that you need.")
