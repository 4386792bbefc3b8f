"""Plan block designs."""

from shrinkage.designs.planning import bibd, rcbd

__all__ = ["bibd", "rcbd"]
