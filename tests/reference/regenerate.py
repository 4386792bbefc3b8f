"""Rewrite lme4.json from the models in models.py. Needs R with lme4, blme and jsonlite.

    python tests/reference/regenerate.py [--rscript PATH]

The data sets are exported from Python, so that R reads the very rows that the tests do.
hard-cases.json is not made here: it holds synthetic data sets with the best criterion known for each.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path

from models import MODELS

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    rscript = parser.parse_args().rscript
    with tempfile.TemporaryDirectory() as folder:
        for name, model in MODELS.items():
            model.frame().to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "models.json").write_text(json.dumps({name: asdict(m) for name, m in MODELS.items()}))
        # Text levels must sort by code point, as they do in Python.
        environment = os.environ | {"LC_ALL": "", "LC_COLLATE": "C"}
        subprocess.run([rscript, str(HERE / "fit.R"), folder], env=environment, check=True)
        fits = json.loads(Path(folder, "fits.json").read_text())
    lines = [f"{json.dumps(name)}: {json.dumps(fit, separators=(',', ':'))}" for name, fit in fits.items()]
    (HERE / "lme4.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
