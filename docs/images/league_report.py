"""Draw league-report.png: parts of the bundled example's report, side by side. Needs chromium on PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import shrinkage as sh

TWO_COLUMNS = """
body { max-width: none; padding: 2rem; display: grid; grid-template-columns: auto 1fr; column-gap: 3rem; }
main { display: contents; }
section { margin-top: 1.5rem; }
section:nth-child(1) { grid-area: 2 / 1; }
section:nth-child(2) { grid-area: 2 / 2; }
header { grid-column: 1 / -1; }
.lead { max-width: none; }
tr { height: 1.95rem; white-space: nowrap; }
section:nth-child(n + 3), footer { display: none; }
"""

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    model = sh.league.fit(sh.example(), as_of="2017-01-01")
    path = sh.report(model, Path(folder, "league.html"), title="The Premier League at New Year")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic", "--disable-lcd-text"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
    tab = browser.new_page(viewport={"width": 1640, "height": 600}, device_scale_factor=1.25)
    tab.goto(path.as_uri())
    tab.add_style_tag(content=TWO_COLUMNS)
    picture = Image.open(io.BytesIO(tab.screenshot(full_page=True))).convert("RGB")
picture.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE).save(
    Path(__file__).with_name("league-report.png"), optimize=True
)
