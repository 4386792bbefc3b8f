"""The residuals' covariance: constant `weights`, and any `structure` with parameters of its own."""
