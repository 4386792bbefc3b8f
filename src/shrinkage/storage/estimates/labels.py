"""Labels are stored once, in the table. Elsewhere None stands for those."""

import pandas as pd


def describe_labels(labels: pd.Index, of_table: pd.Index) -> pd.Index | None:
    return None if labels.identical(of_table) else labels


def restore_labels(stored: pd.Index | None, of_table: pd.Index) -> pd.Index:
    return of_table if stored is None else stored
