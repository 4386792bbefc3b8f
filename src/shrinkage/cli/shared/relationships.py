"""A file of relationships: a pedigree, a labelled matrix or markers, told apart by what it holds."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage.relationships import Pedigree
    from shrinkage.tables.files import Cells


def read_relationships(path: str, encoding: str | None = None) -> "Pedigree | pd.DataFrame":
    """What `relationships=` takes for one grouping. Markers give VanRaden's matrix."""
    from shrinkage.relationships import kinship
    from shrinkage.relationships.headings import heading_for
    from shrinkage.tables.files import read_cells

    cells = read_cells(path, encoding=encoding, wide=True)
    for at in range(len(cells.header)):
        cells.refuse_errors(at)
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


def _pedigree(cells: "Cells") -> "Pedigree":
    import pandas as pd

    from shrinkage.relationships import Pedigree
    from shrinkage.relationships.headings import pedigree_columns
    from shrinkage.tables.files import convert

    positions = cells.distinct_names()
    if not cells.header[0] and len(positions) < 3:  # R leaves the row labels without a heading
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

    columns = (convert.as_numbers(cells, at) for at in range(1, len(cells.header)))
    values = np.array([column.to_numpy(np.float64, na_value=np.nan) for column in columns])
    return pd.DataFrame(values.T, pd.Index(convert.as_labels(cells, 0)), cells.header[1:], copy=False)
