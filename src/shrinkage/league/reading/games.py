"""Read games that already have this package's column names."""

import os
from typing import Any

import pandas as pd

from shrinkage.columns import Columns
from shrinkage.files import read_table


def read(
    paths: Any, aliases: Any = None, *, columns: Any = None, dayfirst: bool | None = None
) -> pd.DataFrame:
    """Read games from files or frames."""
    frames = []
    for source in paths if isinstance(paths, list | tuple) else [paths]:
        table = Columns(read_table(source) if isinstance(source, str | os.PathLike) else source)
        frames.append(pd.DataFrame({name: table[name] for name in table.names}))
    games = pd.concat(frames).astype({"home_goals": float, "away_goals": float})
    games["date"] = pd.to_datetime(games["date"], format="ISO8601")
    games = games.sort_values(["season", "date"], kind="stable", ignore_index=True)
    games.attrs["notes"] = []
    return games
