"""The maps that can be opened by name."""

SHIPPED_MAPS = {
    "helsinki": "Central Helsinki, 1.0 x 1.7 km, with buildings",
    "adlershof": "Berlin Adlershof, roads only, from SUMO's own package",
    "highway": "A straight motorway of 4 km, with three lanes each way",
}
