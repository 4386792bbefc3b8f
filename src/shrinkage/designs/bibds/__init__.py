"""Which balanced incomplete block designs exist, and how to construct them.

A design is a boolean array with a row for each block and a column for each treatment.
"""
