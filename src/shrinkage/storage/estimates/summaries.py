"""A result's printed summary. A table that only rearranges the main one is stored as that arrangement."""

from typing import Any

import pandas as pd

from shrinkage.estimates.result import Estimates


def describe_summary(result: Estimates) -> dict[str, Any]:
    summary, table = result.summary(), result.table
    views = {"as fitted": table, "best first": _best_first(table, result.best)}

    def described(shown: pd.DataFrame) -> dict[str, Any]:
        for order, view in views.items():
            if shown.columns.isin(view.columns).all() and view[shown.columns].equals(shown):
                return {"order": order, "columns": list(shown.columns)}
        return {"table": shown}

    return {
        "facts": list(summary.facts),
        "tables": {caption: described(shown) for caption, shown in summary.tables.items()},
    }


def shown_tables(stored: dict[str, Any], table: pd.DataFrame, best: str) -> dict[str, pd.DataFrame]:
    def shown(each: dict[str, Any]) -> pd.DataFrame:
        if "table" in each:
            return each["table"].copy()
        return (table if each["order"] == "as fitted" else _best_first(table, best))[each["columns"]]

    return {caption: shown(each) for caption, each in stored["tables"].items()}


def _best_first(table: pd.DataFrame, best: str) -> pd.DataFrame:
    return table.sort_values("estimate", ascending=best == "low", kind="stable")
