"""SUMO's vehicle classes."""

from collections.abc import Iterable
from typing import Literal, get_args

VehicleClass = Literal[
    "passenger", "private", "emergency", "authority", "army", "vip", "hov", "taxi", "bus", "coach", "delivery",
    "truck", "trailer", "motorcycle", "moped", "evehicle", "custom1", "custom2", "ignoring",
    "pedestrian", "wheelchair", "scooter", "bicycle", "tram", "rail_urban", "rail", "rail_electric", "rail_fast",
    "subway", "cable_car", "ship", "container", "aircraft", "drone",
    "field",
]  # fmt: skip
VEHICLE_CLASSES: tuple[VehicleClass, ...] = get_args(VehicleClass)
"""The names of SUMO's vehicle classes, and "field". A device's `vehicle_class` is an index into them."""
ROAD_MOTOR_VEHICLES = VEHICLE_CLASSES[: VEHICLE_CLASSES.index("pedestrian")]


def classes_named(names: Iterable[str]) -> list[bool]:
    """For each class, whether it is among these `names`, in which "vehicle" stands for the road motor vehicles."""
    wanted = {each for name in names for each in (ROAD_MOTOR_VEHICLES if name == "vehicle" else [name])}
    return [name in wanted for name in VEHICLE_CLASSES]
