"""Rewrite inference.json from the cases in inference_models.py.

    PYTHONPATH=tests python -m reference.regenerate_inference [--rscript PATH]

Needs R with lmerTest, emmeans, glmmTMB, car, performance and jsonlite.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path

from reference.inference_models import CASES

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    rscript = parser.parse_args().rscript
    with tempfile.TemporaryDirectory() as folder:
        for name, model in CASES.items():
            model.frame().to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "models.json").write_text(json.dumps({name: asdict(m) for name, m in CASES.items()}))
        # Text levels must sort by code point, as they do in Python.
        environment = os.environ | {"LC_ALL": "", "LC_COLLATE": "C"}
        subprocess.run([rscript, str(HERE / "inference.R"), folder], env=environment, check=True)
        fits = json.loads(Path(folder, "fits.json").read_text())
    lines = [f"{json.dumps(name)}: {json.dumps(fit, separators=(',', ':'))}" for name, fit in fits.items()]
    (HERE / "inference.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
