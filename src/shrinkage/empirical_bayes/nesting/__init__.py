"""Units within groups: `within=` of `rates` and `means`, and `experiments`, whose arms are within tests."""
