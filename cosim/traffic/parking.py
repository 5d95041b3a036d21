"""Which of SUMO's vehicles are parked, and which persons are at an activity."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cosim.traffic.connection import Api

# Bits of a vehicle's stop state.
OFF_THE_LANE, AT_BUS_STOP, IN_PARKING_AREA = 2, 16, 128
ACTIVITY_STAGE = 1


class Parking:
    """Follows SUMO's events, so that a vehicle is asked only when it starts or ends a stop."""

    def __init__(self, api: Api, at_kerb: set[str]) -> None:
        """`at_kerb` are the cars that stand there for good, and that SUMO does not know."""
        self._api, self._parked = api, set(at_kerb)
        self._to_ask = set(api.vehicle.getIDList())  # A saved state can hold parked vehicles.

    def follow_step(self) -> None:
        events = self._api.simulation
        self._to_ask.update(events.getStopStartingVehiclesIDList(), events.getStopEndingVehiclesIDList())

    def forget(self, vehicle: str) -> None:
        self._to_ask.discard(vehicle)
        self._parked.discard(vehicle)

    def rows(
        self, vehicles: Sequence[str], persons: Sequence[str], walking_mps: NDArray[np.float64]
    ) -> NDArray[np.bool_]:
        """Whether each of the vehicles, and then each of the persons, is parked."""
        while self._to_ask:
            name = self._to_ask.pop()
            state = self._api.vehicle.getStopState(name)
            # A bus that pulls into its bay is still in service.
            is_parked = state & (OFF_THE_LANE | IN_PARKING_AREA) and not state & AT_BUS_STOP
            (self._parked.add if is_parked else self._parked.discard)(name)
        parked = np.zeros(len(vehicles) + len(persons), bool)
        if self._parked:
            parked[: len(vehicles)] = np.fromiter(map(self._parked.__contains__, vehicles), bool, len(vehicles))
        person = self._api.person
        for row in np.flatnonzero(walking_mps == 0).tolist():
            # Only those who walk have a lane, and that costs far less to ask than the stage.
            if not person.getLaneID(persons[row]):
                parked[len(vehicles) + row] = person.getStage(persons[row]).type == ACTIVITY_STAGE
        return parked
