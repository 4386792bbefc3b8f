"""`time=` in `means` and `rates`: true values that drift, so that old results fade."""
