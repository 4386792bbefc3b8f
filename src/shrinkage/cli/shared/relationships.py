"""A file of relationships: a pedigree, a labelled matrix or markers, told apart by what it holds."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage.core.arrays import Floats
    from shrinkage.relationships import Pedigree
    from shrinkage.tables.files import Cells

FRACTION = re.compile(r"-?\d*[.,]\d+(?i:e[-+]?\d+)?")


def read_relationships(path: str, encoding: str | None = None) -> "Pedigree | pd.DataFrame":
    """What `relationships=` takes for one grouping. Markers give VanRaden's matrix."""
    from shrinkage.relationships import kinship
    from shrinkage.relationships.headings import heading_for
    from shrinkage.tables.files import read_cells

    cells = read_cells(path, encoding=encoding, wide=True)
    for at in range(len(cells.header)):
        cells.refuse_errors(at)
    if _numbers_its_rows(cells):
        cells = replace(cells, header=cells.header[1:], columns=cells.columns[1:])
    names = cells.header
    first = {str(label) for label in cells.columns[0].to_pylist()}
    if first == set(names[1:]):
        return _labelled(cells)
    if len(names) <= 3 or (heading_for("sire", names) and heading_for("dam", names)):
        return _pedigree(cells)
    table = _labelled(cells)
    # A matrix whose labels are amiss must be refused as one, not taken for dosages.
    nearly_square = len(names) - len(cells.index) in (0, 1)
    if (nearly_square or first & set(names[1:])) and (table.to_numpy() % 1 > 0).any():
        return table
    return kinship(table.reset_index(names=""))


def _numbers_its_rows(cells: "Cells") -> bool:
    """Whether a first column with no heading only counts the rows, since the labels come after it."""
    from shrinkage.relationships.headings import heading_for

    names = cells.header
    if names[0] or len(names) <= 3 or any(heading_for(parent, names[1:2]) for parent in ("sire", "dam")):
        return False
    first, second = ([str(cell) for cell in column.to_pylist()] for column in cells.columns[:2])
    if set(first) == set(names[1:]):
        return False
    if heading_for("animal", names[1:2]):
        return True
    # Calls take three values at most, and dosages are fractions.
    distinct = len(set(second) - {"None", "NA"}) == len(second) > 3
    return distinct and all(map(str.isdecimal, first)) and not any(map(FRACTION.fullmatch, second))


def _pedigree(cells: "Cells") -> "Pedigree":
    import pandas as pd

    from shrinkage.relationships import Pedigree
    from shrinkage.relationships.headings import heading_for, pedigree_columns
    from shrinkage.tables.files import convert

    positions = cells.distinct_names()
    # R leaves the row labels without a heading.
    if not cells.header[0] and not heading_for("animal", cells.header):
        positions = {"animal": 0, **positions}
    animal, sire, dam = pedigree_columns(list(positions))
    table = {animal: convert.as_labels(cells, positions[animal])}
    table |= {parent: convert.as_stored(cells, positions[parent]) for parent in (sire, dam)}
    return Pedigree(pd.DataFrame(table), animal, sire, dam)


def _labelled(cells: "Cells") -> "pd.DataFrame":
    """The first column as the index, and the others as numbers."""
    import numpy as np
    import pandas as pd

    from shrinkage.tables.files import convert

    if (values := _plain_calls(cells)) is None:
        columns = (convert.as_numbers(cells, at) for at in range(1, len(cells.header)))
        values = np.array([column.to_numpy(np.float64, na_value=np.nan) for column in columns])
    return pd.DataFrame(values.T, pd.Index(convert.as_labels(cells, 0)), cells.header[1:], copy=False)


def _plain_calls(cells: "Cells") -> "Floats | None":
    """All the markers at once, if each call is whole or missing. One by one, a chip's take a minute."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    columns, calls = cells.columns[1:], pa.array(["-1", "0", "1", "2", "NA", None])
    if any(column.type != pa.string() for column in columns):
        return None
    places = pc.index_in(pa.chunked_array(columns, pa.string()), calls)
    if places.null_count:
        return None
    return np.array([-1, 0, 1, 2, np.nan, np.nan])[places.to_numpy()].reshape(len(columns), len(cells.index))
