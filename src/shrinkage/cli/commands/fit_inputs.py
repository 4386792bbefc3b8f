"""What `shrinkage fit` reads: a model's columns, rows to predict, and files of relationships."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from shrinkage.cli.shared.inputs import ColumnRequest, columns, locate
from shrinkage.cli.shared.relationships import read_relationships
from shrinkage.core.errors import ShrinkageError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage.formula import Formula, ResidualFormula

_GROUP_AND_FILE = re.compile(r"(mm\(.*?\)|[^=]+?)\s*=\s*(.+)")


def model_columns(
    formulas: "Sequence[Formula]", residual: "ResidualFormula | None", weights: str | None, family: str
) -> ColumnRequest:
    """The model's formula comes first, and then those of its other parts and its rivals."""
    numbers = [*(name for formula in formulas for name in formula.number_columns), weights or None]
    response = (formulas[0].response or "").strip("`")
    if response in formulas[0].columns and family not in ("binomial", "ordinal"):  # which may be text
        numbers.append(response)
    wanted = _distinct(part.columns for part in (*formulas, residual) if part)
    return columns(label_columns(formulas, residual), numbers, wanted)._replace(
        members=member_columns(formulas)
    )


def new_rows(
    file: str,
    encoding: str | None,
    formulas: "Sequence[Formula]",
    residual: "ResidualFormula | None",
    weights: str | None,
    data: Any,
) -> "pd.DataFrame":
    """Those of the model's columns that the file has, but for the response, typed as in `data`."""
    from shrinkage.tables.files import read_table
    from shrinkage.tables.partitions import Partitions

    names = new_columns(formulas, residual, weights)
    like = data.head(names) if isinstance(data, Partitions) else data[names]
    labels, members = label_columns(formulas, residual), member_columns(formulas)
    return read_table(locate(file), labels=labels, members=members, like=like, encoding=encoding)


def new_columns(
    formulas: "Sequence[Formula]", residual: "ResidualFormula | None", weights: str | None
) -> list[str]:
    return _distinct(
        [
            *([name for name, _ in (*formula.right_reads, *formula.member_reads)] for formula in formulas),
            residual.columns if residual else (),
            [weights] if weights else (),
        ]
    )


def relationship_files(given: Sequence[str], formulas: "Sequence[Formula]") -> dict[str, str]:
    """Each --relationship's file, by the name of its grouping factor. A sole factor need not be named."""
    from shrinkage.formula import as_named

    groups, files = _distinct(map(_groups, formulas)), {}
    for text in given:
        if not groups:
            raise ShrinkageError("--relationship is for a grouping factor. Add one, as in (1 | animal).")
        match = _GROUP_AND_FILE.fullmatch(text.strip())
        if not match and (len(groups) > 1 or "=" in text):
            raise ShrinkageError(f"Write --relationship as GROUP=FILE, such as {groups[0]}=pedigree.csv.")
        group, file = (as_named(match[1].strip("`"), groups), match[2]) if match else (groups[0], text)
        if group not in groups:
            raise unknown("grouping factor", group, groups)
        if group in files:
            raise ShrinkageError(
                f"There are two relationships for {group!r}. To fit both, copy its column under another "
                "name, and give each a term."
            )
        files[group] = file
    return files


def relationships(files: dict[str, str], encoding: str | None) -> dict[str, Any]:
    """A file that serves several factors, as a pedigree does animals and their dams, is read once."""
    read = {file: read_relationships(file, encoding) for file in dict.fromkeys(files.values())}
    return {group: read[file] for group, file in files.items()}


def among(related: dict[str, Any], formula: "Formula") -> dict[str, Any]:
    return {group: own for group, own in related.items() if group in _groups(formula)}


def _groups(formula: "Formula") -> list[str]:
    return [terms.name for terms in formula.random]


def label_columns(formulas: "Sequence[Formula]", residual: "ResidualFormula | None") -> list[str]:
    return _distinct(part.label_columns for part in (*formulas, residual) if part)


def member_columns(formulas: "Sequence[Formula]") -> list[list[str]]:
    terms = [terms for formula in formulas for terms in formula.random if terms.weights]
    return [[member.value for member in own.factors] for own in terms]


def _distinct(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))
