"""Rewrite lme4.json from the models in models.py. Needs R with lme4, blme and jsonlite.

    cd tests && python -m reference.regenerate [--rscript PATH]

The data sets are exported from Python, so that R reads the very rows that the tests do.
hard-cases.json is not made here: it holds synthetic data sets with the best criterion known for each.
"""

from reference.models import MODELS
from reference.rscript import regenerate

if __name__ == "__main__":
    regenerate(MODELS, "fit.R", "lme4.json", __doc__)
