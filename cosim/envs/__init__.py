"""Gymnasium and PettingZoo environments: fixed-shape views of the native batch interface."""

VIEWS = {
    "Offloading-v0": "cosim.envs.offloading:OffloadingView",
    "Placement-v0": "cosim.envs.placement:PlacementView",
    "Migration-v0": "cosim.envs.migration:MigrationView",
    "Admission-v0": "cosim.envs.admission:AdmissionView",
    "Slots-v0": "cosim.envs.slots:SlotsView",
    "Flight-v0": "cosim.envs.flight:FlightView",
    "Caching-v0": "cosim.envs.caching:CachingView",
}
"""The environments that a `View` defines."""

BY_TASK = ("Tasks-v0", "Devices-v0")
"""Those in which an action decides one task."""
