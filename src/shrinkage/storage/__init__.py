"""Results to a file that every later release opens, and back."""

from shrinkage.storage.saving import load, save

__all__ = ["load", "save"]
