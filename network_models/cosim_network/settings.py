"""The base of every section of a scenario file."""

from inspect import Parameter, Signature

from pydantic import BaseModel, ConfigDict

from cosim_network.explaining import list_attributes


class Settings(BaseModel):
    """Settings that are checked when they are made, and never change afterwards.

    To give an agent settings, put a subclass called `Settings` inside its class. Scenario files and `--set` then fill
    them in, and the agent reads them from `self.settings`. A docstring under a field explains it in `cosim init`.

    Example:
        ```python
        class Patient(cosim.Agent):
            class Settings(cosim.Settings):
                patience_s: float = 0.1
        ```
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: object) -> None:
        """Let `help` list the fields under the docstring, in place of one endless signature."""
        list_attributes(cls, {name: field.description for name, field in cls.model_fields.items() if field.description})
        cls.__signature__ = Signature([Parameter("settings", Parameter.VAR_KEYWORD)])
