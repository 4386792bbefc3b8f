"""Related levels in the user's labels: pedigrees, kinship matrices and markers."""

from shrinkage.relationships.markers import kinship
from shrinkage.relationships.matrices import related_levels
from shrinkage.relationships.pedigree import Pedigree

__all__ = ["Pedigree", "kinship", "related_levels"]
