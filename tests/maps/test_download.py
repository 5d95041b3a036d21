"""Downloads, against a stand-in for Overpass and Nominatim on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote_plus

import osmnx
import pytest

from cosim_maps import import_map, open_map
from cosim_maps.errors import MapError

BOX = (10.999, 47.999, 11.009, 48.009)
PLACE = {
    "osm_type": "node", "osm_id": 1, "place_id": 1, "lat": "48.004", "lon": "11.004", "importance": 0.5,
    "display_name": "Town & $quare_{$, Bavaria", "boundingbox": ["48.0039", "48.0041", "11.0039", "11.0041"],
    "geojson": {"type": "Point", "coordinates": [11.004, 48.004]},
}  # fmt: skip


@pytest.fixture(autouse=True)
def server(town_file, tmp_path, monkeypatch):
    state = SimpleNamespace(requests=[], status=200, places=[PLACE], finished=threading.Event())
    state.body = town_file.read_text(encoding="utf-8")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(self.path, json.dumps(state.places))

        def do_POST(self):
            self.answer(self.rfile.read(int(self.headers["Content-Length"])).decode(), state.body)

        def answer(self, request, body):
            state.requests.append(unquote_plus(request))
            if body is None:
                state.finished.wait()
                return
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        for setting in ("overpass_url", "nominatim_url"):
            monkeypatch.setattr(osmnx.settings, setting, f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield state
        state.finished.set()
        http.shutdown()


def test_a_download_equals_the_import_of_the_same_data(server, town, tmp_path):
    road_map = import_map(tmp_path / "town", bbox=BOX)
    assert road_map.net_file.read_bytes() == town.net_file.read_bytes()
    assert (road_map.buildings.vertices_m == town.buildings.vertices_m).all()
    (query,) = server.requests
    assert "[bbox:47.9990000,10.9990000,48.0090000,11.0090000]" in query  # Overpass puts latitude first
    assert list(tmp_path.iterdir()) == [tmp_path / "town"]
    assert open_map(tmp_path / "town" / "download.osm.gz", tmp_path).bounds_m == town.bounds_m


def test_a_place_that_is_a_point_gets_its_neighbourhood(server, town, tmp_path):
    road_map = import_map(tmp_path / "out", place="Town & $quare_{$")
    assert "q=Town & $quare" in server.requests[0]
    assert (road_map.name, road_map.bounds_m) == (PLACE["display_name"], town.bounds_m)
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]
    assert (osmnx.settings.use_cache, osmnx.settings.requests_kwargs) == (True, {})


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, '<osm><tag k="highway"/><remark> in &quot;query&quot; </remark></osm>', r'only part.*\(in "query"\)'),
        (200, '<osm><way><tag k="highway"', "cut short"),
        (200, "<html>Dispatcher error</html>", "not map data"),
        (200, "<osm><note/></osm>", "longitude comes before latitude"),
        (429, "<html>rate_limited</html>", "Too Many Requests"),
        (504, "<html>busy</html>", "Gateway Timeout"),
        (200, None, "timed out"),
    ],
)
def test_a_failed_download_is_tried_once_and_leaves_nothing(server, tmp_path, monkeypatch, status, body, message):
    server.status, server.body = status, body
    if body is None:
        monkeypatch.setattr(osmnx.settings, "requests_timeout", 0.2)
    with pytest.raises(MapError, match=message):
        import_map(tmp_path / "out", bbox=BOX)
    assert len(server.requests) <= 1
    assert not list(tmp_path.iterdir())


def test_an_unknown_place(server, tmp_path):
    server.places = []
    with pytest.raises(MapError, match="No place called 'Atlantis'"):
        import_map(tmp_path / "out", place="Atlantis")


def test_a_busy_nominatim_is_asked_once(server, tmp_path):
    server.status = 429
    with pytest.raises(MapError, match="Too Many Requests"):
        import_map(tmp_path / "out", place="Town")
    assert len(server.requests) == 1


def test_a_bad_site_file_is_refused_before_the_download(server, tmp_path):
    (tmp_path / "sites.csv").write_text("east,north\n1,2\n")
    with pytest.raises(MapError, match="needs a header"):
        import_map(tmp_path / "out", place="Town", rsus="sites.csv")
    assert not server.requests


def test_too_large_an_area_is_refused_without_asking(server, tmp_path):
    with pytest.raises(MapError, match="limit for a download"):
        import_map(tmp_path / "out", bbox=(11, 48, 12, 49))
    assert not server.requests
