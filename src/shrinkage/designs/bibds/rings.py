"""Finite rings, as tables of sums and products of the elements 0, 1, ..., n - 1."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.designs.bibds.parameters import factors


class Ring(NamedTuple):
    plus: NDArray[np.intp]
    times: NDArray[np.intp]

    def powers(self, unit: int) -> list[int]:
        """1, unit, unit^2 and so on, until they repeat."""
        found = [1]
        while (power := int(self.times[found[-1], unit])) != 1:
            found.append(power)
        return found

    def multipliers(self) -> list[list[int]]:
        """The cyclic groups of units, smallest first."""
        units = np.flatnonzero((self.times == 1).any(axis=1))
        groups = {tuple(sorted(self.powers(unit))) for unit in units.tolist()}
        return [list(group) for group in sorted(groups, key=lambda group: (len(group), group))]


def is_prime_power(number: int) -> bool:
    return len(factors(number)) == 1


def integers(n: int) -> Ring:
    """The integers modulo n."""
    x = np.arange(n)
    return Ring(np.add.outer(x, x) % n, np.multiply.outer(x, x) % n)


@lru_cache(maxsize=16)
def field(q: int) -> Ring:
    """The field of prime-power order q. An element's digits are a polynomial's coefficients."""
    ((prime, degree),) = factors(q).items()
    if degree == 1:
        return integers(q)
    places = prime ** np.arange(degree)
    digits = np.arange(q)[:, None] // places % prime
    for reduction in product(range(prime), repeat=degree):
        times_x = (np.pad(digits[:, :-1], ((0, 0), (1, 0))) + digits[:, -1:] * reduction) % prime @ places
        powers = [1]
        for _ in range(q - 1):
            powers.append(int(times_x[powers[-1]]))
        if powers.pop() == 1 and len(set(powers)) == q - 1:  # x is primitive
            break
    logs = np.argsort(powers)
    times = np.pad(np.array(powers)[np.add.outer(logs, logs) % (q - 1)], (1, 0))
    return Ring((digits[:, None] + digits) % prime @ places, times)
