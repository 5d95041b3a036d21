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
    """How many vehicles are kept on the map, up to 100,000. With null, the number suits the map, or is 20 for
    random_direction. A .sumocfg or `fcd_file` brings its own."""
    pedestrians: int | None = Field(None, ge=0, le=MAX_DEVICES)
    """How many pedestrians are generated, up to 100,000. With null, the number suits the map's footways."""
    profile: Profile = []
    """Scales both numbers over time, as `[[time_s, factor], ...]`, with straight lines between the points."""
    classes: dict[VehicleClass, Share] = {}
    """The share of generated vehicles in each SUMO class, such as `{bus: 0.05}`. The rest are passenger cars."""
    parked: int = Field(0, ge=0, le=MAX_DEVICES)
    """How many more cars are generated that stay parked along the streets."""
    backend: Literal["libsumo", "traci", "replay"] | None = None
    """How SUMO is read: libsumo, the slower traci, or replay of a recording. All give the same traffic. With null, runs
    use libsumo, and trainings and experiments use replay."""
    gui: bool = False
    """Whether to watch the run in sumo-gui."""
    fcd_file: Path | None = None
    """Positions to replay in place of running SUMO, from FCD output, a CSV or Parquet table, or an ns-2 file."""
    max_gap_s: float | None = Field(None, gt=0, le=1e9)
    """A device in `fcd_file` is off the map during any longer gap between its positions. With null, the limit suits the
    file's sampling."""
    mobility: Literal["sumo", "random_direction"] = "sumo"
    """With sumo, devices drive on the map. With random_direction, they move in a rectangle without a map."""
    area_m: tuple[Length, Length] = (1000.0, 1000.0)
    """The width and height of the rectangle for random_direction."""
    speed_mps: float = Field(1.0, ge=0, le=1000)
    """The devices' speed under random_direction."""
    warmup_s: float | None = Field(None, ge=0, le=86_400)
    """How long traffic runs before step 0. With null, generated traffic runs for 60 s, and your own until its number of
    devices has levelled off."""
    sumo_step_s: float | None = Field(None, ge=0.001, le=1)
    """The length of SUMO's step. With null, it is 1 s, or what your .sumocfg says."""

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
