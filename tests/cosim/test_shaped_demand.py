"""Generated demand with a profile, a mix of classes, and parked cars."""

import numpy as np
import pytest
import shapely
import sumolib

from cosim.cache import cache_dir
from cosim.errors import CosimError
from cosim.traffic import open_traffic
from cosim.traffic.frame import PEDESTRIAN, VEHICLE
from cosim.traffic.settings import TrafficSettings
from cosim_maps.opening import open_map
from cosim_maps.sumo_tools import run_tool
from cosim_network.vehicle_classes import VEHICLE_CLASSES


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Trucks may not use the street from C1 to C3, and no street is open to mopeds."""
    folder = tmp_path_factory.mktemp("grid")
    run_tool(
        "netgenerate", ["--grid", "--grid.number=5", "--grid.length=150", "--sidewalks.guess", "-o", "g.xml"], folder
    )
    net = (folder / "g.xml").read_text().replace('disallow="pedestrian"', 'disallow="pedestrian moped"')
    for edge in ("C1C2", "C2C1", "C2C3", "C3C2"):
        lane = f'<lane id="{edge}_1" index="1" disallow="'
        assert lane in net
        net = net.replace(lane, f"{lane}truck ")
    (folder / "g.xml").write_text(net)
    return open_map(folder / "g.xml", cache_dir())


def start(road_map, steps=1, seed=0, feedback=False, **settings):
    return open_traffic(TrafficSettings(**settings), road_map, seed=seed, steps=steps, step_s=1, feedback=feedback)


def play(road_map, steps, **options):
    with start(road_map, steps, **options) as source:
        return [source.next_frame() for _ in range(steps)]


def test_the_numbers_follow_a_profile_under_every_backend(grid):
    profile = [[10, 0.5], [40, 2], [60, 2], [61, 0], [70, 0], [90, 1]]
    settings = {"vehicles": 40, "pedestrians": 6, "profile": profile, "warmup_s": 15}
    frames = play(grid, 110, **settings)
    factor = np.interp(np.arange(110), *np.transpose(profile))
    for kind, usual, slack in (VEHICLE, 40, 4), (PEDESTRIAN, 6, 0):
        missing = np.round(usual * factor) - [np.count_nonzero(frame.kind == kind) for frame in frames]
        assert 0 <= missing.min() <= missing.max() <= slack
    assert not any(frame.ended for frame in frames)
    for backend in ("traci", "replay"):
        assert [f.x_m.tolist() for f in play(grid, 110, backend=backend, **settings)] == [
            f.x_m.tolist() for f in frames
        ]
    with pytest.raises(CosimError, match=r"At the peak of traffic\.profile, 4000 vehicles do not fit"):
        start(grid, vehicles=40, profile=[[0, 100]])


def test_classes_have_their_shares_and_their_roads(grid):
    frames = play(grid, 600, vehicles=100, pedestrians=0, classes={"bus": 0.1, "truck": 0.2})
    class_of = {device: c for f in frames for device, c in zip(f.device.tolist(), f.vehicle_class, strict=True)}
    names, counts = np.unique(np.take(VEHICLE_CLASSES, list(class_of.values())), return_counts=True)
    assert names.tolist() == ["bus", "passenger", "truck"]
    assert counts / counts.sum() == pytest.approx([0.1, 0.7, 0.2], abs=0.04)
    in_closed_street = {
        VEHICLE_CLASSES[c]
        for f in frames
        for c in f.vehicle_class[(abs(f.x_m - 300) < 9) & (abs(abs(f.y_m - 300) - 75) < 50)]
    }
    assert in_closed_street == {"bus", "passenger"}
    with pytest.raises(CosimError, match="no road that is open to the class moped"):
        start(grid, classes={"moped": 0.1})
    for classes in {"ship": 0.1}, {"bus": 0.6, "truck": 0.6}, {"passenger": 0.5}:
        with pytest.raises(ValueError, match=r"road vehicles|add up"):
            TrafficSettings(classes=classes)


def test_parked_cars_stand_at_the_kerb_and_hinder_nobody(grid):
    busy = {"vehicles": 30, "pedestrians": 3, "warmup_s": 10}
    with start(grid, 9, feedback=True, parked=200, **busy) as source:
        frames = [source.next_frame()]
        source.command("set_speeds", frames[0].device[frames[0].parked].tolist(), [1.0] * 200)
        frames += [source.next_frame() for _ in range(8)]
    assert [f.x_m[~f.parked].tolist() for f in frames] == [f.x_m.tolist() for f in play(grid, 9, **busy)]
    places = [np.column_stack([f.x_m, f.y_m])[f.parked] for f in frames]
    assert len(np.unique(places[0], axis=0)) == 200
    assert (places == places[0]).all()
    edges = sumolib.net.readNet(str(grid.net_file)).getEdges()
    lanes = shapely.MultiLineString([edge.getLane(1).getShape() for edge in edges])
    assert shapely.distance(shapely.points(places[0]), lanes) == pytest.approx(2.6, abs=0.02)
    with pytest.raises(CosimError, match="room for"):
        start(grid, parked=9000)


def test_vehicles_drive_through_a_highway():
    frames = play(open_map("highway", cache_dir()), 60, vehicles=300)
    assert np.mean([len(frame.device) for frame in frames]) == pytest.approx(300, rel=0.02)
    x_m = np.concatenate([frame.x_m for frame in frames])
    assert np.histogram(x_m, 4)[0] / len(x_m) == pytest.approx(0.25, abs=0.06)
