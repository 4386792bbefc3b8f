"""Results and fixtures in, one frame of games out."""

from shrinkage.league.reading.games import read

__all__ = ["read"]
