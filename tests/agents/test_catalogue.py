"""How shipped agents are found, and when their weights apply."""

import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules

import pytest

import cosim
import cosim_agents
from cosim.experiments.sweeping import REPRODUCTIONS
from cosim.running import summary_of
from cosim_agents.catalogue import SHIPPED, method_of, origin_of


def test_a_new_policy_is_one_file_and_no_agent_loads_torch(tmp_path):
    (tmp_path / "idle.py").write_text(
        "from cosim_agents.agent import Agent\nAGENTS = {'idle': 'Idle'}\nclass Idle(Agent): ...\n"
    )
    code = f"""
import sys, cosim_agents
cosim_agents.__path__.append({str(tmp_path)!r})
from cosim_agents.catalogue import SHIPPED, shipped_agent
assert {{name: shipped_agent(name) for name in SHIPPED}}["idle"].__name__ == "Idle"
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_agent_is_known_as_a_papers_or_as_ours():
    methods = [name for name in SHIPPED if origin_of(name) == "paper's method"]
    assert sorted(methods) == sorted(REPRODUCTIONS)
    for method in methods:
        assert (origin_of(f"{method}-plus"), method_of(f"{method}-plus")) == ("plus form", method)
        assert any(origin_of(name) == "paper's baseline" and method_of(name) == method for name in SHIPPED)
    assert [origin_of(name) for name in ("hdmp", "quiet-gap", "greedy")] == ["paper's baseline", "our rule", "our rule"]


def test_no_two_agents_share_a_name():
    modules = [import_module(module.name) for module in iter_modules(cosim_agents.__path__, "cosim_agents.")]
    assert sum(len(getattr(module, "AGENTS", {})) for module in modules) == len(SHIPPED)


@pytest.mark.parametrize(
    ("method", "switch"),
    [
        ("hkdmp", "kmeans"),
        ("hkdmp", "normalise"),
        ("mddpg", "swa"),
        ("dqn-tsao", "displacement"),
        ("rb-dqn", "backtracking"),
    ],
)
def test_an_ablation_is_refused_with_the_whole_methods_weights(method, switch):
    with pytest.raises(cosim.CosimError, match=f"{switch} was True in training"):
        summary_of(cosim.load_scenario(f"{method}-paper", steps=1, set={f"agents.{method}.{switch}": False}))
