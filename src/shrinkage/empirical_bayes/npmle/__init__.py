"""The nonparametric maximum-likelihood prior (Kiefer and Wolfowitz, 1956), on arrays."""

from shrinkage.empirical_bayes.npmle.posterior import Discrete, Mixture, binomial_mixture, normal_mixture

__all__ = ["Discrete", "Mixture", "binomial_mixture", "normal_mixture"]
