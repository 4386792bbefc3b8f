"""Run the tutorials, and rewrite the outputs and pictures that they show.

    python scripts/tutorials.py [PAGE ...]

Run it in a folder that holds `upworthy.csv`, which the tutorial on A/B tests says how to get.
"""

import contextlib
import io
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from PIL import Image

TUTORIALS = sorted((Path(__file__).parents[1] / "docs" / "tutorials").glob("*.md"))

# A block of code, then what it prints, then the picture that it draws. The last two may be absent.
STEP = re.compile(
    r"^```python\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>[^)]+)\))?",
    re.DOTALL | re.MULTILINE,
)


def run(page):
    """Yield each step of a page with what it printed, while its figure is still open."""
    namespace = {"__name__": "__docs__"}
    for step in STEP.finditer(page.read_text(encoding="utf-8")):
        narrow = pd.option_context("display.width", 80, "display.max_columns", None)
        with narrow, contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(step["code"], page.name, "exec"), namespace)
        yield step, "".join(line.rstrip() + "\n" for line in printed.getvalue().splitlines())
        plt.close("all")


def save_picture(path):
    drawn = io.BytesIO()
    plt.savefig(drawn, dpi=110, bbox_inches="tight")
    Image.open(drawn).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def rewrite(page):
    text, pieces, done = page.read_text(encoding="utf-8"), [], 0
    for step, printed in run(page):
        if step["picture"]:
            save_picture(page.parent / step["picture"])
        if step["output"] is not None:
            pieces += [text[done : step.start("output")], printed]
            done = step.end("output")
    page.write_text("".join(pieces) + text[done:], encoding="utf-8")


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or TUTORIALS:
        rewrite(page)
