"""Distributions that users pass as priors, or get back as the population behind some estimates."""

import math
from dataclasses import dataclass
from numbers import Real

from shrinkage.errors import ShrinkageError


def check_positive(owner: object, *names: str, zero: bool = False) -> None:
    for name in names:
        value = getattr(owner, name)
        if not (
            isinstance(value, Real) and math.isfinite(value) and (float(value) > 0 or (zero and value == 0))
        ):
            wanted = "zero or more" if zero else "above zero"
            raise ShrinkageError(
                f"The {name} of {type(owner).__name__} must be a number {wanted}, not {value!r}."
            )


@dataclass(frozen=True)
class Normal:
    """A normal population."""

    mean: float
    sd: float

    @property
    def variance(self) -> float:
        return self.sd**2

    def __str__(self) -> str:
        return f"normal, with mean {self.mean:.4g} and standard deviation {self.sd:.4g}"


@dataclass(frozen=True)
class InverseGamma:
    """A prior on a variance v, with density proportional to v^-(shape + 1) exp(-scale / v).

    An earlier estimate X on d degrees of freedom gives shape d / 2 and scale d X / 2.
    """

    shape: float
    scale: float

    def __post_init__(self) -> None:
        check_positive(self, "shape", "scale")


@dataclass(frozen=True)
class Fixed:
    """A variance that is known, and so is not estimated."""

    variance: float

    def __post_init__(self) -> None:
        check_positive(self, "variance", zero=True)
