"""League fits as documents: the model's `forecaster`, the `season` as it stands and, if asked, the games.

Every key is part of the stored format.
"""
