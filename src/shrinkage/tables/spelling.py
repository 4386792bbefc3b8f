"""How people write labels, numbers and missing values. Columns are matched whole, in Arrow."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "none", "missing", "\\n"]
MISSING += [".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?"]
# Excel's, Google's and LibreOffice's, without #N/A; then the commonest of Excel's translations.
_ERRORS = "DIV/0|REF|VALUE|NAME|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|PYTHON|ERROR"
_ERRORS += "|BEZUG|WERT|ZAHL|VALEUR|NOM|NOMBRE|VALOR|NOME|RIF|VALORE"
FORMULA_ERROR = rf"^(#[¡¿]?({_ERRORS})[!?]|#GETTING_DATA|Err:\d{{3}})$"

_PADDING = " \t\n\r"
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}"
_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_OTHER_WIDTHS = re.compile("[\uff01-\uffee]+")
_CURRENCY = "[$€£¥₹]"
_SIGN = "[-+\N{MINUS SIGN}]"
_GUARD = re.compile(r"^'(?=[=+\-@])")
_OTHER_MARK = {".": ",", ",": "."}


def _number(mark: str) -> str:
    """A number with this decimal mark, its thousands in threes or in lakhs, perhaps with a unit."""
    group = f"[{_OTHER_MARK[mark]}{_SPACERS}]"
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+{group}\d{{3}}"
    digits = rf"(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity"
    space = f"[{_SPACERS}]?"
    return rf"(?i)^({_SIGN}?({_CURRENCY}{space})?|{_CURRENCY}{_SIGN})({digits})({space}({_CURRENCY}|%))?$"


def trimmed(column: pa.Array) -> pa.Array:
    """Text without padding, and null where nothing is left. Other types pass through."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    column = column.cast(pa.string())
    if not _is_bare(column):
        column = pc.utf8_trim(column, _PADDING)
        if not everywhere(pc.string_is_ascii(column)) or pc.starts_with(column, "'").true_count:
            column = _respelled(column)
    return blanked(column, pc.equal(column, ""))


def _is_bare(column: pa.Array) -> bool:
    """Whether all its bytes are ASCII past the apostrophe, as those of numbers are. That is quickly seen."""
    codes = np.frombuffer(column.buffers()[2] or b"", np.int8)  # other bytes are negative
    return bool(codes.min(initial=127) > ord("'"))


def unpadded(column: pa.Array) -> pa.Array:
    """As `trimmed`, for stored text whose letters must stay as they are."""
    column = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return blanked(column, pc.equal(column, ""))


def plain(text: str) -> str:
    """One spelling for each accent, space and width of letter. NFKC throughout would turn 10² into 102."""
    text = _INVISIBLE.sub("", _ODD_SPACES.sub(" ", text))
    text = _OTHER_WIDTHS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return unicodedata.normalize("NFC", text)


def folded(name: str) -> str:
    """A name without the differences that a reader would overlook: case, padding, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find(name: str, among: Sequence[str]) -> list[int]:
    """The places of `name` or, if it has none, of the names that fold to the same."""
    exact = [at for at, other in enumerate(among) if other == name]
    return exact or [at for at, other in enumerate(among) if folded(other) == folded(name)]


def _respelled(column: pa.Array) -> pa.Array:
    """Plain text, with no apostrophe where `to_csv` puts one to guard a spreadsheet."""
    encoded = column.dictionary_encode()
    labels = [_GUARD.sub("", plain(text).strip(_PADDING)) for text in encoded.dictionary.to_pylist()]
    return pa.array(labels, pa.string()).take(encoded.indices)


def blanked(column: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, None, column) if pc.any(where).as_py() else column


def without_missing(column: pa.Array) -> pa.Array:
    return blanked(column, pc.is_in(pc.ascii_lower(column), pa.array(MISSING)))


def everywhere(flags: pa.Array) -> bool:
    """Whether a test holds in every cell that is not empty."""
    return pc.all(flags, min_count=0).as_py()


def all_match(column: pa.Array, pattern: str) -> bool:
    # The first cells nearly always settle it.
    return all(everywhere(pc.match_substring_regex(part, pattern)) for part in (column[:100], column))


def is_number(column: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(column, _number(mark))


def possible_marks(column: pa.Array) -> list[str]:
    """The decimal marks with which every cell is a number."""
    return [mark for mark in _OTHER_MARK if all_match(column, _number(mark))]


def to_floats(column: pa.Array, mark: str) -> np.ndarray:
    """Convert cells that are all numbers with this decimal mark. 12% is 0.12, as in a spreadsheet."""
    percent = np.asarray(pc.ends_with(column, "%").fill_null(False))
    column = pc.replace_substring_regex(column, f"[{_OTHER_MARK[mark]}{_SPACERS}%]|{_CURRENCY}", "")
    column = pc.replace_substring(pc.replace_substring(column, mark, "."), "\N{MINUS SIGN}", "-")
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False) / np.where(percent, 100, 1)
