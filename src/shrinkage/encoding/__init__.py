"""Target encoding for scikit-learn, which is optional."""

from typing import Any, NoReturn

try:
    from shrinkage.encoding.encoder import Encoder
except ImportError as error:
    if not str(error.name).startswith("sklearn"):
        raise

    # The name must exist all the same, for `from shrinkage import *` and `help(shrinkage)`.
    def Encoder(*arguments: Any, **options: Any) -> NoReturn:  # type: ignore[no-redef]
        """A scikit-learn transformer, which needs that package."""
        raise ImportError(
            'Encoder needs scikit-learn 1.6 or later. Install it with: pip install "shrinkage[sklearn]"'
        )


__all__ = ["Encoder"]
