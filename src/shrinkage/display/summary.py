"""What a result says about itself, before it is laid out for a terminal or a notebook."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, repr=False)
class Summary:
    """A title, short lines of facts, captioned tables and closing notes: all plain text and numbers."""

    title: str
    facts: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        from shrinkage.display.terminal import to_text

        return to_text(self)

    def _repr_html_(self) -> str:
        from shrinkage.display.notebook import to_html

        return to_html(self)
