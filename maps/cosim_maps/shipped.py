"""The maps that can be opened by name."""

SHIPPED_MAPS = {
    "helsinki": "Central Helsinki, 1.0 x 1.7 km, with buildings",
    "portland": "Downtown Portland, a grid of 1.7 x 1.9 km, roads only",
    "adlershof": "Berlin Adlershof, roads only, from SUMO's own package",
    "highway": "A straight motorway of 4 km, with three lanes each way",
}
