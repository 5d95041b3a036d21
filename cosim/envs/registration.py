"""Registering the environments with Gymnasium, without making `import cosim` wait for Gymnasium."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from cosim.envs import BY_TASK, VIEWS


def register_environments() -> None:
    """Register them now if Gymnasium is loaded, or else as soon as it is."""
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _AfterGymnasium())


def _register(gymnasium: ModuleType) -> None:
    for name in VIEWS:
        single, vector = (f"cosim.envs.single:{form}" for form in ("Environment", "Vector"))
        gymnasium.register(f"cosim/{name}", single, vector_entry_point=vector, kwargs={"name": name})
    for name in BY_TASK:
        single, vector = (f"cosim.envs.tasks.forms:{form}" for form in ("TaskEnvironment", "TaskVector"))
        bare = {"order_enforce": False, "disable_env_checker": True}  # they check themselves, and faster
        gymnasium.register(f"cosim/{name}", single, vector_entry_point=vector, kwargs={"name": name}, **bare)


class _AfterGymnasium:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "gymnasium" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec
