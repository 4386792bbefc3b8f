"""The fits of `lmer` and `glmer` as documents.

Each has a `model` and its `estimates`, and then either its `rows` or, in their place, `without_rows`: the
design's bases, its cross-products, and what inference has already taken from the rows.

Columns are held in a basis, which the document gives as a matrix over the formula's columns. Every key is
part of the stored format.
"""
