"""What `shrinkage predict` reads: the columns that a saved result needs, typed as its own data were."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from shrinkage.cli.commands.fit_inputs import label_columns, member_columns, new_columns
from shrinkage.cli.shared.games import column_names
from shrinkage.cli.shared.inputs import locate
from shrinkage.cli.shared.messages import note

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage import Estimates, MixedFit
    from shrinkage.formula import Coding, ResidualFormula


def games(
    file: str, column: list[str] | None, day_first: bool | None, encoding: str | None, keep: list[str]
) -> "tuple[pd.DataFrame, pd.DataFrame]":
    """In the file's order, under any headings that `shrinkage league` knows; and the columns to keep."""
    import pandas as pd

    from shrinkage.league.reading.sources import NO_SCORES, Options, games_of, open_source
    from shrinkage.tables.files.reading import stored_columns

    options, notes = Options(column_names(column), day_first, encoding), list[str]()
    cells = open_source(locate(file), file, options)
    found = games_of(cells, options, notes)
    for sentence in notes:
        if sentence != NO_SCORES.format(cells.source):
            note(sentence)
    found = found[~found["cancelled"]].set_index("row")
    kept = pd.DataFrame(stored_columns(cells, keep), cells.index).set_axis(cells.index.to_flat_index())
    return found.assign(neutral=found.get("neutral", 0) == 1), kept.loc[found.index]


def rows_for_fit(fit: "MixedFit", file: str, encoding: str | None, keep: list[str]) -> "pd.DataFrame":
    from shrinkage.mixed.fit import structure_of

    structure = structure_of(fit)
    frame, weights = structure.frame, structure.weights_column
    codings = [frame.coding, *(coding for coding, _ in frame.parts.values())]
    residual = frame.residual_coding.formula if frame.residual_coding else None
    return _read(file, encoding, keep, codings, residual, others=[weights] if weights else [])


def rows_for_estimates(
    result: "Estimates", file: str, encoding: str | None, keep: list[str], more: Sequence[str] = ()
) -> "pd.DataFrame":
    from shrinkage.storage.estimates.inputs import inputs_of

    units, codings, others = inputs_of(result)
    return _read(file, encoding, keep, codings, None, units, [*others, *more])


def _read(
    file: str,
    encoding: str | None,
    keep: list[str],
    codings: "Sequence[Coding]",
    residual: "ResidualFormula | None",
    units: "Mapping[Any, pd.Index] | None" = None,
    others: Sequence[str] = (),
) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    from shrinkage.tables.files import read_table

    formulas, units = [coding.formula for coding in codings], units or {}
    covariates = {name: own for coding in codings for name, own in coding.known_values.items()}
    known = {**units, **covariates, **units}  # The units come first, and keep their labels.
    rows = np.arange(max(map(len, known.values()), default=0))
    like = pd.DataFrame({name: values[rows % len(values)] for name, values in known.items()})
    return read_table(
        locate(file),
        labels=[*units, *label_columns(formulas, residual)],
        wanted=[*new_columns(formulas, residual, None), *others],
        members=member_columns(formulas),
        kept=keep,
        like=like,
        encoding=encoding,
    )
