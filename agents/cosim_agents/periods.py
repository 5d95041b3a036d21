"""The span of time that stands in for a paper's slot."""

from cosim_network.observations import System


def period_s(system: System) -> float:
    """A step where tasks arrive in slots. Otherwise one second, so that nothing depends on the length of a step."""
    return system.step_s if system.slotted else 1.0
