"""Registering the environments with Gymnasium, without making `import cosim` wait for Gymnasium."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from cosim.envs import BY_TASK, VIEWS


def register_environments() -> None:
    """Register them now if Gymnasium is loaded, or else as soon as it is."""
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _AfterGymnasium())


def _register(gymnasium: ModuleType) -> None:
    for name in VIEWS:
        gymnasium.register(f"cosim/{name}", "cosim.envs.single:Environment", kwargs={"name": name})
    for name in BY_TASK:
        single, vector = (f"cosim.envs.tasks.forms:{form}" for form in ("TaskEnvironment", "TaskVector"))
        gymnasium.register(f"cosim/{name}", single, vector_entry_point=vector, kwargs={"name": name})


class _AfterGymnasium:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == "gymnasium" else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register
        return spec
