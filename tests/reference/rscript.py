"""Export some models' data, have an R script fit them, and store its answers."""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path

HERE = Path(__file__).parent


def regenerate(models, script, output, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rscript", default="Rscript")
    rscript = parser.parse_args().rscript
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models.items():
            model.frame().to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "models.json").write_text(json.dumps({name: asdict(m) for name, m in models.items()}))
        # Text levels must sort by code point, as they do in Python.
        environment = os.environ | {"LC_ALL": "", "LC_COLLATE": "C"}
        subprocess.run([rscript, str(HERE / script), folder], env=environment, check=True)
        fits = json.loads(Path(folder, "fits.json").read_text())
    lines = [f"{json.dumps(name)}: {json.dumps(fit, separators=(',', ':'))}" for name, fit in fits.items()]
    (HERE / output).write_text("{\n" + ",\n".join(lines) + "\n}\n")
