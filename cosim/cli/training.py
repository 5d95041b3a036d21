"""`cosim train`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from cosim.cli import options


def train(
    scenario: options.Scenario,
    agent: Annotated[str, Option("--agent", metavar="NAME", help="A learner: a shipped name or file.py:Class.")],
    out: Annotated[Path, Option("--out", metavar="DIR", help="A new folder, which then serves as an agent.")],
    episodes: Annotated[int | None, Option(metavar="N", help="In all; by default the agent's own number.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint in --out.")] = False,
    device: Annotated[str, Option(metavar="NAME", help="The torch device, such as cuda.")] = "cpu",
    traffic_seeds: Annotated[int, Option(metavar="N", help="Recordings of traffic to train on.")] = 8,
    map: options.Map = None,
    seed: options.Seed = None,
    steps: options.Steps = None,
    set: options.Set = None,
) -> None:
    """Train a learner, while the scenario's other agents stay fixed."""
    from cosim.scenario.loading import parse_assignments
    from cosim.training import trainer
    from cosim.training.curves import panels_of

    curves = trainer.train(
        scenario,
        agent=agent,
        out=out,
        episodes=episodes,
        resume=resume,
        device=device,
        traffic_seeds=traffic_seeds,
        map=map,
        seed=seed,
        steps=steps,
        set=parse_assignments(set or []),
        progress=True,
    )
    if len(curves):
        tenth = max(len(curves) // 10, 1)
        rows = [
            (label, *(f"{part[name].mean():.4g}" for part in (curves[:tenth], curves[-tenth:])))
            for name, label in panels_of(curves).items()
        ]
        title = f"Trained for {len(curves):,} episodes in {curves['wall_s'].sum():.0f} s; see {out / 'curves.png'}"
        options.print_table(rows, title, ("", "first tenth", "last tenth"))
    where = ["--map", map] if map else []
    where += [word for each in set or () if not each.startswith("agent") for word in ("--set", each)]
    print(f"Use it with: {shlex.join(['cosim', 'run', scenario, *where, '--agent', str(out)])}")
