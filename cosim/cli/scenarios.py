"""`cosim init` and `cosim list`."""

import shlex
from pathlib import Path
from typing import Annotated, get_args

from typer import Option

from cosim.cli import options
from cosim.errors import CosimError


def init(
    scenario: options.Scenario = "starter",
    map: options.Map = None,
    agent: options.Agents = None,
    seed: options.Seed = None,
    steps: options.Steps = None,
    set: options.Set = None,
    out: Annotated[Path, Option("--out", metavar="FILE", help="A new file.")] = Path("scenario.yaml"),
) -> None:
    """Write a commented scenario file to edit."""
    from cosim.folders import write_atomically, writing
    from cosim.scenario.loading import load_scenario, parse_assignments
    from cosim.scenario.template import commented

    checked = load_scenario(
        scenario, map=map, agent=agent or (), seed=seed, steps=steps, set=parse_assignments(set or [])
    )
    if out.exists():
        raise CosimError(f"{out} already exists. Name another file with --out.")
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, commented(checked, out.parent))
    print(f"Edit {out}, then: cosim run {shlex.quote(str(out))}")


def list_all() -> None:
    """List the shipped scenarios, agents, maps and models."""
    from cosim.scenario.loading import SHIPPED_SCENARIOS
    from cosim.scenario.yaml_files import read_mapping
    from cosim_agents.catalogue import SHIPPED, Origin, method_of, origin_of, shipped_agent
    from cosim_maps import SHIPPED_MAPS
    from cosim_network.infrastructure import Discipline
    from cosim_network.radio.path_loss import MODELS
    from cosim_network.radio.settings import RadioSettings

    scenarios = [(name, read_mapping(path)[0]["description"]) for name, path in SHIPPED_SCENARIOS.items()]
    options.print_table(scenarios, "Scenarios")
    agents: dict[str, list[tuple[str, ...]]] = {}
    for name in sorted(SHIPPED, key=lambda name: (method_of(name) or "", get_args(Origin).index(origin_of(name)))):
        agent, method = shipped_agent(name), method_of(name)
        row = name, origin_of(name), ", ".join(agent.points) or "traffic", str(agent.__doc__).splitlines()[0]
        agents.setdefault(f"Agents that come with {method}" if method else "Agents", []).append(row)
    for title, rows in agents.items():
        options.print_table(rows, f"\n{title}")
    print("\n  A paper's method or baseline runs as its paper describes it. A plus form has our additions.")
    options.print_table(SHIPPED_MAPS.items(), "\nMaps")
    models = {"radio.path_loss": list(MODELS), "compute.edge.discipline": list(get_args(Discipline))}
    for key in ("line_of_sight", "fading", "sharing", "access"):
        models[f"radio.{key}"] = list(get_args(RadioSettings.model_fields[key].annotation))
    options.print_table([(key, ", ".join(names)) for key, names in sorted(models.items())], "\nModels")
