"""Empirical Bayes: means, rates, consistency and splits."""
