"""Make docs/figures/city.png: the report of a default `cosim run`, as Chromium shows it."""

import argparse
import io
import tempfile
from pathlib import Path

from PIL import Image

import cosim
from cosim.reporting import report
from report_browser import chromium, load

PICTURE = Path(__file__).parent.parent / "docs" / "figures" / "city.png"
STEP = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, help="a default run that exists already")
    run = parser.parse_args().run
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        page = browser.new_page(viewport={"width": 1320, "height": 790}, device_scale_factor=1.5)
        load(page, report(run or cosim.run(out=Path(scratch) / "city")))
        page.locator("#time").fill(str(STEP))
        page.evaluate("""() => {
            document.activeElement.blur();
            const { view } = player.scene;
            view.zoom(1.8, 0.5 * view.width, 0.97 * view.height);
            view.changed();
            player.draw();
        }""")
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    PICTURE.parent.mkdir(exist_ok=True)
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(PICTURE, optimize=True)
    print(f"{PICTURE}: {PICTURE.stat().st_size / 1e3:.0f} kB")


if __name__ == "__main__":
    main()
