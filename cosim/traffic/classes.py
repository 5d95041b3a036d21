"""Vehicle classes as frames hold them, and the class that a trace's type name stands for."""

import re

from cosim_network.vehicle_classes import VEHICLE_CLASSES

CLASS_INDEX: dict[str, int] = {name: index for index, name in enumerate(VEHICLE_CLASSES)}

_SYNONYMS = {
    "bike": "bicycle", "biketype": "bicycle", "cyclist": "bicycle", "pedtype": "pedestrian", "ped": "pedestrian",
    "person": "pedestrian", "walk": "pedestrian", "taxitype": "taxi", "railtype": "rail", "train": "rail",
    "metro": "subway", "boat": "ship", "ferry": "ship", "lorry": "truck", "van": "delivery", "car": "passenger",
    "motorbike": "motorcycle", "uav": "drone",
}  # fmt: skip
_BY_WORD = {name: index for name, index in CLASS_INDEX.items() if name != "field"}
_BY_WORD |= {word: CLASS_INDEX[name] for word, name in _SYNONYMS.items()}
# Longer names come first, so that rail_urban is not taken for rail.
_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(sorted(_BY_WORD, key=len, reverse=True))})(?![a-z])")


def class_of_type(name: str) -> int:
    """The last class that a type such as `pt_bus` or `DEFAULT_BIKETYPE` names; a passenger car if it names none."""
    words = _WORD.findall(name.partition("@")[0].lower())  # SUMO adds @ and the id to a type that one vehicle changed.
    return _BY_WORD[words[-1] if words else "passenger"]
