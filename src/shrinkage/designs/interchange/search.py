"""Simulated annealing on the efficiency factor, with a fixed seed and a fixed allowance of steps."""

from dataclasses import replace

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.designs.interchange.allocation import Allocation
from shrinkage.designs.interchange.swaps import TIE, try_swaps

# Steps are about a nanosecond each. Tiny layouts need few, and large ones get a few seconds' worth.
STEPS_PER_PAIR = 100_000
USUAL_STEPS = 4e8
STEPS_PER_PLOT = 1e6
MOST_STEPS = 3e9

BATCH = 10_000
COOLINGS = 3
# Temperatures, as shares of the lower decile of the losses that interchanges from a local optimum bring.
HOT, COLD = 0.3, 0.02
STAGES = 12
SWAPS_PER_GROUP = 20  # between fresh inversions, which clear the rounding errors of the updates


@progress("Searching for a design")
def improved(start: Allocation) -> Allocation:
    """The most efficient allocation found from a connected one, with the same plots and replications."""
    with one_thread():
        walk = Walk(start)
        plots = len(walk.movable)
        steps = min(STEPS_PER_PAIR * plots**2, max(USUAL_STEPS, STEPS_PER_PLOT * plots), MOST_STEPS)
        steps -= walk.descend(steps)
        losses = walk.changes[walk.changes > TIE]
        if len(losses):
            temperatures = np.quantile(losses, 0.1) * np.geomspace(HOT, COLD, STAGES)
            for left in range(COOLINGS, 0, -1):
                share = steps / left / (STAGES + 2)
                for temperature in temperatures:
                    steps -= walk.wander(temperature, share)
                steps -= walk.descend(2 * share)
    return replace(start, treatment=walk.best)


class Walk:
    """An allocation that changes by interchanges, and the best that it has been."""

    def __init__(self, start: Allocation) -> None:
        self.start, self.random = start, np.random.default_rng(0)
        self.treatment, self.best, self.excess = start.treatment.copy(), start.treatment.copy(), 0.0
        self.plots = np.argsort(self.treatment, kind="stable")
        replications = np.bincount(self.treatment)
        self.starts = np.append(0, np.cumsum(replications))
        # Unrepeated treatments stay put. The criterion would gain by gathering the others in a few columns,
        # where they say nothing about the rest of the field.
        self.movable = np.flatnonzero(replications[self.treatment] > 1)
        self.home_sizes = np.bincount(start.home[self.movable])
        self.home_starts = np.cumsum(self.home_sizes) - self.home_sizes
        self.changes = np.zeros(BATCH)
        self._invert()
        room = max(len(self.g), 4 * replications.max())
        self.scratch = np.empty(room, np.int64), np.empty((8, room))

    def descend(self, most_steps: float) -> float:
        """Make only interchanges that gain, until a batch has none. Returns the steps taken."""
        steps, made = 0.0, 1
        while made and steps < most_steps:
            taken, made = self._try(np.zeros(BATCH), most_steps - steps)
            steps += taken
        return steps

    def wander(self, temperature: float, most_steps: float) -> float:
        """Make interchanges by Metropolis's rule. Returns the steps taken."""
        steps = 0.0
        while steps < most_steps:
            steps += self._try(self.random.exponential(temperature, BATCH), most_steps - steps)[0]
        return steps

    def _try(self, allowances: Floats, most_steps: float) -> tuple[float, int]:
        if self.made > SWAPS_PER_GROUP * len(self.g):
            self._invert()
        self.changes[:] = 0
        layout = self.start.groups, self.start.home, self.treatment, self.plots, self.starts
        scores = self.g, self.h, self.excess, self.best, self.changes
        steps, made, self.excess = try_swaps(
            self._pairs(), allowances, float(most_steps), *layout, *scores, *self.scratch
        )
        self.made += made
        return steps, made

    def _pairs(self) -> Integers:
        """Pairs of plots in one replicate. Without replicates, half are in one block and half anywhere."""
        pairs = self.random.integers(len(self.movable), size=(BATCH, 2))
        near = pairs if self.start.complete else pairs[::2]
        home = self.start.home[self.movable[near[:, 0]]]
        near[:, 1] = self.home_starts[home] + self.random.random(len(near)) * self.home_sizes[home]
        return self.movable[pairs]

    def _invert(self) -> None:
        found = replace(self.start, treatment=self.treatment).matrices()
        if found is None:
            raise RuntimeError("The search reached a disconnected layout. Please report this fault.")
        self.g, weights = found
        self.h, self.made = self.g @ weights @ self.g, 0
