"""Pack a small map, run, training and experiment as this version stores them, for the tests of later versions.

python tools/make_stored_samples.py tests/stored/format-1.zip
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import cosim
import cosim_maps

BOX = (24.940, 60.167, 24.946, 60.170)
DATA = Path(cosim_maps.__file__).parent / "data"
SMALL = {"traffic.vehicles": 8, "traffic.pedestrians": 2}


def make() -> None:
    shutil.copy(DATA / "NOTICE", "NOTICE")
    cosim.import_map("map", file=DATA / "helsinki.osm.pbf", bbox=BOX, rsus=4)
    cosim.run("city", map="map", steps=5, set=SMALL, out="run")
    cosim.train("rb-dqn-paper", agent="rb-dqn", episodes=2, steps=1, out="training")
    cosim.compare("rb-dqn-paper", agents=["rb-dqn", "earliest-deadline"], seeds=2, steps=2, out="experiment")
    for folder in ("training/tensorboard", "experiment/cells", "experiment/figures"):
        shutil.rmtree(folder, ignore_errors=True)
    for file in [*Path().glob("*/*.png"), *Path().glob("*/.lock")]:
        file.unlink()
    scenario = Path("run/scenario.yaml")
    scenario.write_text(scenario.read_text().replace(str(Path("map").resolve()), "../map"))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    if archive.exists():
        sys.exit(f"{archive} holds a released format, and must stay as it is.")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make()
        shutil.make_archive(str(archive.with_suffix("")), "zip")
