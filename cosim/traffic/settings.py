"""The `traffic` section of a scenario."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from cosim_network.profiles import Profile
from cosim_network.settings import Settings
from cosim_network.vehicle_classes import ROAD_MOTOR_VEHICLES, VehicleClass

MAX_DEVICES = 100_000
Length = Annotated[float, Field(ge=1, le=1e6)]
Share = Annotated[float, Field(ge=0, le=1)]


class TrafficSettings(Settings):
    """Who moves on the map, and what moves them."""

    vehicles: int | None = Field(None, ge=0, le=MAX_DEVICES)
    """Vehicles held on the map, at most 100,000; null sizes the number to the map so that traffic flows.
    A .sumocfg or fcd_file brings its own. With random_direction, the number of devices (null: 20)."""
    pedestrians: int | None = Field(None, ge=0, le=MAX_DEVICES)
    """Pedestrians held on the map, at most 100,000; null sizes the number to the map's footways.
    Only generated demand uses it."""
    profile: Profile = []
    """Scales the numbers of generated vehicles and pedestrians over time, as [[time_s, factor], ...] from step 0.
    It is linear between these points and constant outside them."""
    classes: dict[VehicleClass, Share] = {}
    """The share of generated vehicles in each SUMO class, such as {bus: 0.05}; the rest are passenger cars."""
    parked: int = Field(0, ge=0, le=MAX_DEVICES)
    """Cars parked along the streets for the whole run, besides `vehicles`. Only generated demand uses it."""
    backend: Literal["libsumo", "traci", "replay"] | None = None
    """How SUMO is read: libsumo, the slower traci socket, or a replay that is recorded once per seed.
    All three give the same traffic. null is libsumo for a run, and replay for training and experiments."""
    gui: bool = False
    """Watch the run in sumo-gui, over the TraCI socket."""
    fcd_file: Path | None = None
    """A file of positions to replay in place of running SUMO: SUMO's FCD output, a CSV or Parquet table such
    as a GPS log or a list of fixed users, or an ns-2 movement file."""
    max_gap_s: float | None = Field(None, gt=0, le=1e9)
    """A device of fcd_file is off the map between two of its positions that are further apart than this;
    null suits the file's own sampling."""
    mobility: Literal["sumo", "random_direction"] = "sumo"
    """sumo drives on the map. random_direction needs no map: devices move in a rectangle."""
    area_m: tuple[Length, Length] = (1000.0, 1000.0)
    """Width and height of the random_direction rectangle."""
    speed_mps: float = Field(1.0, ge=0, le=1000)
    """Speed of random_direction devices; 0 gives fixed devices."""
    warmup_s: float | None = Field(None, ge=0, le=86_400)
    """Traffic time that passes before step 0; null is 60 s for generated demand, and for a .sumocfg or fcd_file
    it is the time until the number of devices has levelled off."""
    sumo_step_s: float | None = Field(None, ge=0.001, le=1)
    """SUMO's step, and the time between the positions read from it; null is 1 s, or what your .sumocfg says."""

    @field_validator("classes")
    @classmethod
    def _a_mix_of_road_vehicles(cls, classes: dict[VehicleClass, float]) -> dict[VehicleClass, float]:
        if others := sorted(classes.keys() - {*ROAD_MOTOR_VEHICLES, "bicycle", "scooter"}):
            raise ValueError(f"only road vehicles are generated, so {others[0]} needs a .sumocfg of your own")
        total = round(sum(classes.values()), 9)
        if total > 1 or (total < 1 and "passenger" in classes):
            raise ValueError(f"the shares add up to {total:g}; passenger cars make up the rest to 1")
        return classes

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.fcd_file and self.mobility != "sumo":
            raise ValueError("choose fcd_file or mobility: random_direction, not both")
        if self.gui and (self.fcd_file or self.mobility != "sumo" or self.backend == "replay"):
            raise ValueError("gui shows live SUMO, so it cannot go with replay, fcd_file or random_direction")
        return self
