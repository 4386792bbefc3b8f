"""What a result says about itself, before it is laid out for a terminal or a notebook."""

from abc import ABC, abstractmethod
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


class Summarised(ABC):
    """A result that prints as its summary. A dataclass that inherits this needs `repr=False`."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
