"""The maps that can be opened by name."""

SHIPPED_MAPS = {
    "helsinki": "Central Helsinki, 1.0 x 1.7 km, with buildings",
    "portland": "Downtown Portland, a grid of 1.7 x 1.9 km, roads only",
    "adlershof": "Berlin Adlershof, roads only, from SUMO's own package",
    "porto": "The old town of Porto, 1.5 x 1.4 km, roads only",
    "maia": "A suburb of Porto, 1.8 x 1.8 km, roads only",
    "highway": "A straight motorway of 4 km, with three lanes each way",
}
