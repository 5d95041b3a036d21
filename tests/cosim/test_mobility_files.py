"""Mobility files, held to the SUMO run or the arithmetic that they were written from."""

import gzip
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosim
from cosim.cache import cache_dir
from cosim.errors import CosimError, CosimWarning
from cosim.traffic import open_traffic
from cosim.traffic.classes import class_of_type
from cosim.traffic.mobility import ground_under, opening, samples
from cosim.traffic.settings import TrafficSettings
from cosim_maps.opening import open_map
from cosim_maps.sumo_tools import binary, environment, run_tool, sumo_home
from cosim_network.vehicle_classes import VEHICLE_CLASSES

pytestmark = pytest.mark.filterwarnings("error::cosim.errors.CosimWarning")

UTM_33, OFFSET_M = "+proj=utm +zone=33 +ellps=WGS84", np.array([-398_790, -5_809_246])
STEPS = 45
ROUTES = """<routes><vType id="pt_bus" vClass="bus"/><vType id="shopper" vClass="pedestrian"/>
<person id="rider" depart="2" departPos="55"><ride from="A1B1" to="B1C1" lines="1"/></person>
<person id="car" type="shopper" depart="2"><walk from="A2B2" to="B2C2"/></person>
<container id="box" depart="2"><tranship edges="A1B1"/></container>
<vehicle id="bus" type="pt_bus" depart="3" line="1"><route edges="A1B1 B1C1"/>
  <stop lane="A1B1_1" endPos="60" duration="5"/><stop lane="B1C1_1" endPos="100" duration="50"/></vehicle>
<vehicle id="car" depart="4"><route edges="A0B0 B0B1"/></vehicle>
</routes>"""


def play(file, road_map=None, steps=STEPS, step_s=1.0, **options):
    """A row for each device in each frame."""
    traffic = TrafficSettings(fcd_file=file, **options)
    with open_traffic(traffic, road_map, seed=0, steps=steps, step_s=step_s) as source:
        frames = [source.next_frame() for _ in range(steps)]
    names = np.array([name for frame in frames for name in frame.new_ids])
    table = pd.DataFrame(
        {
            "time_s": np.repeat([f.time_s for f in frames], [len(f.device) for f in frames]),
            "id": names[np.concatenate([f.device for f in frames])],
            "class": np.take(VEHICLE_CLASSES, np.concatenate([f.vehicle_class for f in frames])),
        }
        | {c: np.concatenate([getattr(f, c) for f in frames]) for c in ("x_m", "y_m", "speed_mps", "heading_deg")}
    )
    table.attrs["ended"] = [frame.ended for frame in frames]
    return table.sort_values(["id", "class", "time_s"], ignore_index=True)


def written(tmp_path, text, name="trace.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def assert_same_places(read, truth, within_m=0.5):
    assert read.time_s.tolist() == truth.time_s.tolist()
    assert np.hypot(read.x_m - truth.x_m.to_numpy(), read.y_m - truth.y_m.to_numpy()).max() < within_m


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A grid in Berlin, and its traffic."""
    folder = tmp_path_factory.mktemp("town")
    run_tool(
        "netgenerate", ["--grid", "--grid.number=3", "--grid.length=200", "--sidewalks.guess", "-o", "n.xml"], folder
    )
    net = (folder / "n.xml").read_text().replace('projParameter="!"', f'projParameter="{UTM_33}"')
    (folder / "n.xml").write_text(net.replace('netOffset="0.00,0.00"', 'netOffset="{},{}"'.format(*OFFSET_M)))
    (folder / "r.xml").write_text(ROUTES)
    config = f'<configuration><n v="n.xml"/><r v="r.xml"/><end v="{STEPS}"/><no-warnings v="true"/></configuration>'
    (folder / "run.sumocfg").write_text(config)
    return open_map(folder / "run.sumocfg", cache_dir())


@pytest.fixture(scope="module")
def drive(town):
    return play(None, town, warmup_s=0)


def fcd(town, file, *options):
    command = [binary("sumo"), "-c", town.config_file, "--fcd-output", file, *options]
    subprocess.run(command, env=environment(), check=True, capture_output=True)
    return file


class TestOneDrive:
    @pytest.mark.parametrize("coordinates", [[], ["--fcd-output.geo"], ["--fcd-output.utm"]], ids=str)
    @pytest.mark.parametrize("name", ["fcd.xml", "fcd.csv", "fcd.parquet"])
    def test_in_each_format_and_coordinate_system_of_sumo(self, town, drive, tmp_path, name, coordinates):
        read = play(fcd(town, tmp_path / name, *coordinates), town, warmup_s=0)
        assert set(zip(drive.id, drive["class"], strict=True)) == {
            ("bus", "bus"), ("car", "passenger"), ("car", "pedestrian"), ("rider", "pedestrian")
        }  # fmt: skip
        assert read[["id", "class"]].equals(drive[["id", "class"]])
        assert_same_places(read, drive)
        np.testing.assert_allclose(read[["speed_mps", "heading_deg"]], drive[["speed_mps", "heading_deg"]], atol=0.01)

    @pytest.mark.parametrize(
        ("name", "options"),
        [
            ("fcd.xml.gz", "--fcd-output.geo x -H"),
            ("fcd.xml", "--fcd-output.geo=YES --write-metadata --fcd-output.skip-empty"),
            ("fcd.xml", "--fcd-output.attributes x,y,type,vehicle"),
            ("fcd.csv.gz", "--output.column-header plain --output.column-separator , -H"),
        ],
    )
    def test_under_sumos_other_options(self, town, drive, tmp_path, name, options):
        assert_same_places(play(fcd(town, tmp_path / name, *options.split()), town, STEPS - 2), drive)

    def test_as_ns2_from_sumos_exporter(self, town, drive, tmp_path):
        exporter = [sys.executable, sumo_home() / "tools" / "traceExporter.py", "--orig-ids"]
        files = ["--fcd-input", fcd(town, tmp_path / "fcd.xml"), "--ns2mobility-output", tmp_path / "out.tcl"]
        subprocess.run([*exporter, *files], env=environment(), check=True, capture_output=True)
        assert_same_places(play(tmp_path / "out.tcl", town), drive[drive["class"] != "pedestrian"])

    def test_as_ns2_orders(self, town, drive, tmp_path):
        car = drive[drive["class"] == "passenger"].assign(time_s=lambda rows: rows.time_s - rows.time_s.min())
        lines = [f"$node_(0) set X_ {car.x_m.iloc[0]}", f"$node_(0) set Y_ {car.y_m.iloc[0]}"]
        for row, speed_mps in zip(car[1:].itertuples(), np.hypot(np.diff(car.x_m), np.diff(car.y_m)), strict=True):
            lines.append(f'$ns_ at {row.time_s - 1} "$node_(0) setdest {row.x_m} {row.y_m} {speed_mps}"')
        assert_same_places(play(written(tmp_path, "\n".join(lines), "a.tcl"), town, len(car)), car)

    @pytest.mark.parametrize(
        "form", ["iso", "zoned", "unix", "unix ms", "compact", "two columns", "german", "t-drive", "parquet", "utm"]
    )
    def test_as_a_gps_log(self, town, drive, tmp_path, form):
        cars, file = drive[drive["class"] != "pedestrian"], tmp_path / "log.csv"
        east_m, north_m = (cars[["x_m", "y_m"]] - OFFSET_M).to_numpy().T
        lon, lat = np.round(pyproj.Proj(UTM_33)(east_m, north_m, inverse=True), 6)
        time = pd.Timestamp("2020-03-01", tz="UTC") + pd.to_timedelta(cars.time_s, "s")
        unix_s, text = cars.time_s.astype(int) + 1_583_020_800, time.dt.strftime
        log = {
            "zoned": {"Timestamp": time.dt.tz_convert("Asia/Tokyo")},
            "unix": {"t": unix_s},
            "unix ms": {"GPS_TIME": unix_s * 1000},
            "compact": {"time": text("%Y%m%d%H%M%S")},
            "two columns": {"Date": text("%Y/%m/%d"), "Time": text("%H:%M:%S")},
            "german": {"time": text("%d.%m.%Y %H:%M:%S")},
            "parquet": {"time": time},
        }.get(form, {"time": text("%Y-%m-%d %H:%M:%S")})
        log |= {"x": east_m, "y": north_m} if form == "utm" else {"Lng": lon, "Latitude": lat}
        table = pd.DataFrame({"Taxi ID": cars.id} | log).sample(frac=1, random_state=0)
        if form == "parquet":
            table.to_parquet(file)
        elif form == "t-drive":
            table.to_csv(file, index=False, header=False)
        else:
            style = {"sep": ";", "decimal": ","} if form == "german" else {}
            table.assign(id=range(len(table)), speed=50, note="a, b").to_csv(file, index=False, **style)
        assert_same_places(play(file, town), cars)

    @pytest.mark.parametrize("name", ["fcd.xml", "fcd.csv"])
    def test_degrees_need_no_map(self, town, drive, tmp_path, name):
        read = play(fcd(town, tmp_path / name, "--fcd-output.geo"), warmup_s=0)
        x_m, y_m = town.from_lonlat(*ground_under(tmp_path / name, None).to_lonlat(read.x_m, read.y_m))
        assert_same_places(read.assign(x_m=x_m, y_m=y_m), drive)
        assert np.hypot(read.x_m.diff(), read.y_m.diff())[1:].tolist() == pytest.approx(
            np.hypot(drive.x_m.diff(), drive.y_m.diff())[1:].tolist(), abs=0.5
        )


class TestOnAMap:
    def test_a_trace_from_elsewhere_is_refused(self, town, tmp_path):
        for rows, message in [
            ("x,y\na,0,9000,7000\na,1,9010,7000", "covers x 9000 to 9010 m .* off the map"),
            ("lon,lat\na,0,24.94,60.17\na,1,24.9401,60.17", "around longitude 24.940, latitude 60.170, off the map"),
            ("lat,lon\na,0,13.513,52.426\na,1,13.5131,52.426", "swapped"),
        ]:
            with pytest.raises(CosimError, match=message):
                play(written(tmp_path, f"id,time,{rows}"), town)

    def test_sumos_output_for_another_network_is_refused_though_it_falls_inside(self, town, tmp_path):
        file = fcd(town, tmp_path / "fcd.csv")
        table = pd.read_csv(file, sep=";")
        table.assign(person_x=table.person_x / 2 + 50, person_y=table.person_y / 4 + 50).to_csv(file, index=False)
        with pytest.raises(CosimError, match=r"only \d% of its vehicles' positions on the streets"):
            play(file, town)

    def test_a_log_of_the_whole_city_is_cut_to_the_map(self, town, tmp_path):
        lon, lat = town.to_lonlat([-2000, 0, 200, 2000, 400, 400], [0] * 6)
        pd.DataFrame({"time": 30 * np.arange(6), "lon": lon, "lat": lat}).to_csv(tmp_path / "a.csv")
        with pytest.warns(CosimWarning, match="2 of its 6 positions off the map"):
            read = play(tmp_path / "a.csv", town, 14, step_s=10)
        assert read.time_s.tolist() == [30, 40, 50, 60, 120, 130, 140, 150]

    def test_mixed_utm_output_needs_its_network(self, town, tmp_path):
        with pytest.raises(CosimError, match="Give that network"):
            play(fcd(town, tmp_path / "fcd.xml", "--fcd-output.utm"))


class TestSampling:
    @settings(max_examples=15, deadline=None)
    @given(st.lists(st.sets(st.integers(0, 99), min_size=2, max_size=9), min_size=1, max_size=4), st.integers(0, 99))
    def test_uneven_logs_are_interpolated(self, tmp_path_factory, reports, seed):
        rng, file = np.random.default_rng(seed), tmp_path_factory.mktemp("log") / "log.csv"
        rows = [(f"d{n}", t, *rng.uniform(-900, 900, 2)) for n, times in enumerate(reports) for t in sorted(times)]
        log = pd.DataFrame(rows, columns=["id", "time_s", "x_m", "y_m"])
        log.sample(frac=1, random_state=seed).to_csv(file)
        read = play(file, steps=202, step_s=0.5, warmup_s=0)
        for name, own in log.groupby("id"):
            times_s = np.arange(own.time_s.min(), own.time_s.max() + 0.1, 0.5)
            truth = {column: np.interp(times_s, own.time_s, own[column]) for column in own.columns[1:]}
            assert_same_places(read[read.id == name], pd.DataFrame(truth), 1e-6)
        assert read.attrs["ended"].index(True) == 2 * np.ptp(log.time_s) + 1

    def test_taxis_that_report_in_turn_are_all_there(self, tmp_path):
        steps = (f'<timestep time="{t}"><vehicle id="{t % 5}" x="{10 * t}" y="{t % 5}"/></timestep>' for t in range(90))
        read = play(written(tmp_path, f"<fcd-export>{''.join(steps)}</fcd-export>", "a.xml"), steps=20)
        assert read.groupby("time_s").size().tolist() == [5] * 20
        np.testing.assert_allclose(read[["speed_mps", "heading_deg"]], [[10, 90]] * 100)
        np.testing.assert_allclose(read.x_m, 10 * read.time_s)

    def test_a_device_is_away_in_a_gap_and_returns_as_itself(self, tmp_path):
        file = written(tmp_path, "id,time,x,y\n" + "".join(f"a,{t},{t},0\n" for t in (0, 30, 90, 120, 1020, 1050)))
        assert play(file, steps=40, step_s=30).time_s.tolist() == [0, 30, 60, 90, 120, 1020, 1050]
        assert len(play(file, steps=40, step_s=30, max_gap_s=900)) == 36

    def test_a_vehicle_that_sumo_leaves_out_is_away(self, tmp_path):
        steps = (f'<timestep time="{t}"><vehicle id="a" x="{t}" y="0"/></timestep>' for t in (0, 1, 2, 5, 6))
        assert play(written(tmp_path, f"<f>{''.join(steps)}</f>", "a.xml")).time_s.tolist() == [0, 1, 2, 5, 6]

    def test_false_fixes_and_stray_clocks_move_nobody(self, tmp_path):
        rows = [f"7,2020-03-01 08:00:{t:02},{24.94 + t / 1e4:.4f},60.17" for t in range(12)]
        clean = play(written(tmp_path, "\n".join(rows)))
        rows[3], rows[7] = "7,2020-03-01 08:00:03,0,0", "7,2020-03-01 08:00:07,25.5,60.17"
        with pytest.warns(CosimWarning) as said:
            read = play(written(tmp_path, "\n".join([*rows, rows[5], "7,1970-01-01 00:00:00,24.94,60.17"])))
        assert len(said) == 2
        assert read.time_s[0] == 8 * 3600
        assert_same_places(read, clean, 0.01)

    def test_a_trace_that_starts_empty_is_used_once_it_has_filled(self, tmp_path):
        rows = (f"{n},{t},{t - 2 * n},0\n" for n in range(500) for t in (2 * n, 2 * n + 99))
        file = written(tmp_path, "id,time,x_m,y_m\n" + "".join(rows))
        assert len(play(file, steps=1)) in (49, 50)
        assert len(play(file, steps=1, warmup_s=0)) == 1
        with pytest.raises(CosimError, match="lasts 1097 s"):
            play(file, warmup_s=1100)

    def test_ns2_orders_wait_interrupt_and_jump(self, tmp_path):
        text = """# nodes: 2\n$node_(0) set X_ 0\n$node_(0) set Y_ 0\n$node_(0) set Z_ 0\n$god_ set-dist 0 1 1
        $node_(1) set X_ 7\n$node_(1) set Y_ 8\n$ns_ at 3.0 "$node_(0) setdest 20 15 10"
        $ns_ at 1.0 "$node_(0) setdest 400 0 10"\n$ns_ at 7 "$node_(0) set X_ 99"\n"""
        read = play(written(tmp_path, text, "a.tcl"), steps=9)
        path = [[0, 0], [0, 0], [10, 0], [20, 0], [20, 10], [20, 15], [20, 15], [99, 15], [99, 15]]
        np.testing.assert_allclose(read[["x_m", "y_m"]], path + [[7, 8]] * 9)
        np.testing.assert_allclose(read.speed_mps, [0, 10, 10, 10, 10] + [0] * 13)

    def test_fixed_users_stay(self, tmp_path):
        read = play(written(tmp_path, "Latitude,Longitude\n60.17,24.94\n60.168,24.945\n"), steps=3, step_s=1000)
        apart_m = pyproj.Geod(ellps="WGS84").inv(24.94, 60.17, 24.945, 60.168)[2]
        assert np.hypot(np.ptp(read.x_m), np.ptp(read.y_m)) == pytest.approx(apart_m, abs=0.01)
        assert (len(read), read.speed_mps.max(), any(read.attrs["ended"])) == (6, 0, False)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffExport\n\n ID , Time (s) , X (m) , Y (m) \r\n a , 0 , 1000.5 , 2\r\n\r\n,,,\r\na,2,1020.5,2\r\n",
        "id;time;x;y;note\na;0;1000,5;2\nid;time;x;y;note\na;2,0;1020,5;2;\n",
        'id,time,x,y\na,00:00:00,"1,000.5",2,\na,00:00:02,"1,020.5",2,\n',
        "id;time;x;y\n\uff41;43904,33333333;1.000,5;2\na;43904,33335648;1.020,5;2",
        "time_ms id x y\n0 a 1000.5 2\n2000 a 1020.5 2",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert play(written(tmp_path, text))[["id", "x_m"]].to_numpy().tolist() == [["a", 1000.5 + x] for x in (0, 10, 20)]


@pytest.mark.parametrize(
    ("rows", "width_m"),
    [("5,5\n5,6\n6,5", 1), ("24.94,60.17\n24.95,60.17", 555.1), ("0.001,0.002\n0.002,0.002", 111.3)],
)
def test_x_and_y_of_fixed_users_are_metres_or_degrees(tmp_path, rows, width_m):
    assert np.ptp(play(written(tmp_path, f"x,y\n{rows}"), steps=1).x_m) == pytest.approx(width_m, abs=0.2)


def test_open_ground_leaves_out_another_continent(tmp_path):
    with pytest.warns(CosimWarning, match="1 of its 3 positions over 500 km"):
        read = play(written(tmp_path, "lon,lat\n179.999,0\n-179.999,0\n90,0"), steps=1)
    assert np.ptp(read.x_m) == pytest.approx(222.6, abs=0.1)


def test_points_mark_thousands_where_commas_mark_decimals(tmp_path):
    read = play(written(tmp_path, "x;y\n50,5;2.500\n1.200,25;7"), steps=1)
    assert read[["x_m", "y_m"]].to_numpy().tolist() == [[50.5, 2500], [1200.25, 7]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,time,x,y\na,5 s,1,2", "'5 s' is not a number"),
        ("id,time,x,y\na,,1,2", "no row with a value"),
        ("a,0,1,2\na,1,2,2", "a header such as"),
        ("id,time,x,y\n", "no rows"),
        ("id,time,x,y\na,0,1,north", "column y: 'north' is not a number"),
        ("id,time,x,y\na,0,1,2\na,1,1,5,2,5", "more values than the header"),
        ("id;time;x;y\na;0;1,234;2", "thousands or decimals"),
        ("id,time,x,y\na,01/02/2020 23:59:50,1,2\na,01/03/2020 00:00:10,5,2", "day or the month"),
        ("id,time,x,y\na,2020-03-01 08:00:00,1,2\na,soon,5,2", "'soon' is not a time"),
        ("id,when,x,y\na,0,1,2\na,1,5,2", "Call that column `time`"),
        ("who,time,x,y\na,0,1,2\nb,0,5,2", "two places at once"),
        ("id,time,x,y\n1,0,1,2\n2,1,5,2", "no id has more than one row"),
        ("id,time,x,y\na,0,1,2\na,10000,5,2", "max_gap_s"),
        ("id,time,lon,lat\na,0,39.9,116.4", "not on Earth"),
        ("x,y\n1e300,0", "cannot be in metres"),
        ("<routes/>", "no <timestep>"),
        ('<fcd-export><timestep time="0"', "not readable"),
        ('<f><timestep time="0"/></f>', "no positions"),
        ('<f><timestep time="0"><vehicle id="a" x="1"/></timestep></f>', "lacks the attribute 'y'"),
        ('$ns_ at 1 "$node_(0) setdest 1 2 3"', "no starting point"),
        ("$node_(0) set X_ 1\n$node_(0) set Y_ two", "line 2"),
        ("PAR1 and no more", "damaged"),
    ],
)
def test_a_bad_file_gets_a_message(tmp_path, text, message):
    (tmp_path / "trace.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.raises(CosimError, match=message):
        play(tmp_path / "trace.gz")


def test_too_many_rows_are_refused(town, tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "MAX_ROWS", 20)
    for name in ("fcd.xml", "fcd.csv", "fcd.parquet"):
        with pytest.raises(CosimError, match="limit of 20 positions"):
            play(fcd(town, tmp_path / name))


def test_a_large_file_is_read_once_and_a_damaged_copy_is_made_again(town, tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE", str(tmp_path))
    monkeypatch.setattr(opening, "FEWEST_ROWS_TO_CACHE", 1)
    file = fcd(town, tmp_path / "fcd.xml")
    first = play(file)
    (entry,) = tmp_path.glob("tracks/*")
    entry.write_bytes(entry.read_bytes()[:-50])
    assert play(file, town).equals(first)
    monkeypatch.setattr(opening, "read_tracks", None)
    opening._on_open_ground.cache_clear()
    assert play(file).equals(first)


def test_types_name_their_classes():
    types = {"DEFAULT_VEHTYPE": "passenger", "DEFAULT_BIKETYPE": "bicycle", "pt_rail_urban": "rail_urban"}
    types |= {"Truck2": "truck", "bus@car.7": "bus", "business": "passenger", "field": "passenger", "": "passenger"}
    assert {name: VEHICLE_CLASSES[class_of_type(name)] for name in types} == types


def test_a_run_without_a_map_has_sites_along_the_trace_and_a_report(tmp_path):
    rows = (f"{n},{t},{116.3 + (t + 60 * n) / 1e4},{39.9 + n / 50}\n" for n in range(2) for t in (0, 50, 100))
    file = written(tmp_path, "id,time,lon,lat\n" + "".join(rows))
    with warnings.catch_warnings(action="ignore", category=CosimWarning):
        run = cosim.run("starter", steps=10, set={"traffic.fcd_file": file}, out=tmp_path / "run")
    start = run.devices[run.devices.step == 0]
    np.testing.assert_allclose(start[["lon", "lat"]], [[116.3, 39.9], [116.306, 39.92]], rtol=0, atol=1e-5)
    rsus = run.sites[run.sites.kind == "rsu"]
    assert sorted(rsus.lat.round(3)) == [39.9] * 4 + [39.92] * 4
    assert cosim.report(tmp_path / "run").stat().st_size > 10_000
