"""Install the oldest release of each dependency that pyproject.toml allows, and try every main feature with them.

python tools/check_lower_bounds.py [FOLDER]

It needs uv. The environment is made in FOLDER and kept, or else in a temporary one. torch is left out, because its old
releases on PyPI are CUDA builds of several gigabytes.
"""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).resolve().parent.parent
OSM = ROOT / "maps" / "cosim_maps" / "data" / "helsinki.osm.pbf"
SMALL = "--map town --steps 5 --set traffic.vehicles=8 --set traffic.pedestrians=2"
COMMANDS = [
    "--help",
    "list",
    "import town.osm.pbf --bbox 24.940,60.167,24.946,60.170 --rsus 4 --out town",
    f"init city {SMALL} --out small.yaml",
    "run small.yaml --out run",
    "report run",
    "export run --format geojson --out gis",
    "train rb-dqn-paper --agent rb-dqn --episodes 2 --steps 1 --out trained",
    "compare rb-dqn-paper --agent trained --agent earliest-deadline --seeds 2 --steps 1 --workers 1 --out compared",
    "report compared",
]
PROGRAM = """
import cosim, gymnasium, osmnx
from distributed import LocalCluster
from pettingzoo.test import parallel_api_test

if __name__ == "__main__":
    for figure in cosim.plots("run").values():
        figure.savefig("plot.pdf")
    cosim.export("run", out="csv")
    with gymnasium.make("cosim/Tasks-v0", scenario="small.yaml", traffic_seeds=1, render_mode="rgb_array") as env:
        env.reset(seed=0), env.step(env.action_space.sample()), env.render()
    parallel_api_test(cosim.ParallelEnv("cosim/Devices-v0", scenario="small.yaml", traffic_seeds=1), num_cycles=3)
    roads = osmnx.graph_from_xml("roads.osm")
    cosim.import_map("from-graph", graph=roads, rsus=1)
    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        assert cosim.compare("rb-dqn-paper", agents=["quiet-gap"], seeds=1, steps=1, scheduler=address).failures.empty
"""
ROADS = """<osm version="0.6">
<node id="1" lat="60.167" lon="24.94"/><node id="2" lat="60.167" lon="24.95"/><node id="3" lat="60.17" lon="24.95"/>
<way id="1"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/></way>
<way id="2"><nd ref="2"/><nd ref="3"/><tag k="highway" v="primary"/></way>
<way id="3"><nd ref="3"/><nd ref="1"/><tag k="highway" v="primary"/></way>
<node id="4" lat="60.171" lon="24.96"/><way id="4"><nd ref="3"/><nd ref="4"/><tag k="highway" v="primary"/></way>
</osm>"""


def declared() -> list[Requirement]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    every = map(Requirement, [*project["dependencies"], *extras["cluster"], *extras["tensorboard"]])
    return [each for each in every if each.name != "torch"]


def install(venv: Path) -> list[str]:
    """Returns the bounds that are below the oldest release which installs together with the others."""
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "--python", sys.executable, venv], check=True)
    pip = ["uv", "pip", "install", "-q", "--python", str(venv)]
    subprocess.run([*pip, "--upgrade", "--resolution", "lowest-direct", *map(str, declared())], check=True)
    subprocess.run([*pip, "--no-deps", "--editable", ROOT], check=True)
    listed = json.loads(subprocess.check_output(["uv", "pip", "list", "-q", "--python", venv, "--format", "json"]))
    versions = {canonicalize_name(each["name"]): Version(each["version"]) for each in listed}
    return [
        f"{each} cannot have its bound, and got {versions[canonicalize_name(each.name)]}"
        for each in declared()
        for bound in each.specifier
        if bound.operator == ">=" and Version(bound.version) != versions[canonicalize_name(each.name)]
    ]


def try_features(venv: Path, work: Path) -> list[str]:
    """Returns the commands that fail."""
    (work / "town.osm.pbf").symlink_to(OSM)
    (work / "roads.osm").write_text(ROADS, encoding="utf-8")
    (work / "program.py").write_text(PROGRAM, encoding="utf-8")
    environment = os.environ | {"COSIM_CACHE": str(work / "cache"), "COSIM_DEBUG": "1"}
    faults = []
    for words in [*(["-m", "cosim", *command.split()] for command in COMMANDS), ["program.py"]]:
        done = subprocess.run([venv / "bin" / "python", *words], cwd=work, env=environment, capture_output=True)
        if done.returncode:
            faults.append(f"python {' '.join(words)} failed:\n{done.stderr.decode()[-1500:]}")
    return faults


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        venv = Path(sys.argv[1] if sys.argv[1:] else Path(scratch, "venv")).absolute()
        faults = install(venv) + try_features(venv, Path(scratch))
    print("\n".join(faults) or "Every lower bound installs, and works.")
    sys.exit(bool(faults))
