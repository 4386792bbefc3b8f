"""Rewrite inference.json from the cases in inference_models.py.

    cd tests && python -m reference.regenerate_inference [--rscript PATH]

Needs R with lmerTest, emmeans, glmmTMB, car, performance and jsonlite.
"""

from reference.inference_models import CASES
from reference.rscript import regenerate

if __name__ == "__main__":
    regenerate(CASES, "inference.R", "inference.json", __doc__)
