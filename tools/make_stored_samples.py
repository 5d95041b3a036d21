"""Pack small samples of what the installed cosim stores, for the tests of later versions.

python tools/make_stored_samples.py tests/stored/format-2.zip           # a map, a run, a training and an experiment
python tools/make_stored_samples.py tests/stored/format-2-learners.zip  # every shipped learner
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import cosim
import cosim_agents
import cosim_maps
from cosim_agents.catalogue import SHIPPED, shipped_agent

BOX = (24.940, 60.167, 24.946, 60.170)
DATA = Path(cosim_maps.__file__).parent / "data"
WEIGHTS = Path(cosim_agents.__file__).parent / "weights"
SMALL = {"traffic.vehicles": 8, "traffic.pedestrians": 2}
STEPS = {"tdlb-ddpg": 3, "hkdmp": 30, "mddpg": 40, "dqn-tsao": 8, "rb-dqn": 2, "pricing": 5}
WITHOUT_SUMO = {
    "map": None,
    "traffic": {"mobility": "random_direction", "vehicles": 30, "pedestrians": None, "area_m": [400, 400]},
    "sites": {"rsus": None, "base_stations": None, "grid": {"columns": 2, "rows": 2, "spacing_m": 200}},
}


def make_one_of_each() -> None:
    shutil.copy(DATA / "NOTICE", "NOTICE")
    cosim.import_map("map", file=DATA / "helsinki.osm.pbf", bbox=BOX, rsus=4)
    cosim.run("city", map="map", steps=5, set=SMALL, out="run")
    cosim.train("rb-dqn-paper", agent="rb-dqn", episodes=2, steps=1, out="training")
    claim = {
        "text": "It is best",
        "metric": "ltt",
        "agent": "rb-dqn",
        "is": "lower",
        "than": "earliest-deadline",
    }
    claims = [claim, claim | {"by": "us"}, {"text": "It is simple", "not_testable": "No figure says so"}]
    agents = dict.fromkeys(["rb-dqn", "earliest-deadline"])
    sweep = {"scenario": "rb-dqn-paper", "set": {"steps": 2}, "seeds": 2, "agents": agents, "claims": claims}
    cosim.sweep(sweep, out="experiment", workers=1)


def make_learners() -> None:
    """Each learner's shipped weights with a run on them, and a tiny training of each method."""
    for file in [*sorted(WEIGHTS.glob("*.paper.safetensors")), WEIGHTS / "generalist.safetensors"]:
        name = file.name.split(".")[0]
        method, folder = SHIPPED[name].split(".")[1].replace("_", "-"), Path("weights", name)
        scenario = "city" if name == "generalist" else f"{method}-paper"
        changes = WITHOUT_SUMO if method in ("tdlb-ddpg", "pricing") else {}
        folder.mkdir(parents=True)
        shutil.copy(file, folder / "weights.safetensors")
        given = changes | {"agent.weights": folder, "tables": []}
        cosim.run(scenario, agent=name, steps=STEPS[method], set=given, out=f"runs/{name}")
        if name == method:
            narrow = {"agent.hidden": [4]} if "hidden" in shipped_agent(name).Settings.model_fields else {}
            out, steps = f"trainings/{name}", max(STEPS[method] // 2, 2)
            cosim.train(scenario, agent=name, episodes=2, steps=steps, set=changes | narrow, out=out)


def make_portable() -> None:
    """Drop what can be made again, and let paths start from each scenario's own folder."""
    for pattern in ("tensorboard", "cells", "figures"):
        for folder in list(Path().rglob(pattern)):
            shutil.rmtree(folder)
    for file in [*Path().rglob("*.png"), *Path().rglob(".lock")]:
        file.unlink()
    for scenario in Path().rglob("scenario.yaml"):
        top = "/".join(".." for _ in scenario.parent.parts)
        scenario.write_text(scenario.read_text().replace(str(Path.cwd().resolve()), top))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    if archive.exists():
        sys.exit(f"{archive} holds a released format, and must stay as it is.")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make_learners() if archive.stem.endswith("-learners") else make_one_of_each()
        make_portable()
        shutil.make_archive(str(archive.with_suffix("")), "zip")
