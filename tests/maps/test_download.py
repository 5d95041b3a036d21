"""Downloads, against a stand-in for Overpass and Nominatim on the loopback interface."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote_plus

import osmnx
import pytest

from cosim.cli.maps import import_map as import_command
from cosim_maps import import_map, open_map, servers
from cosim_maps.download import download
from cosim_maps.errors import CosimWarning, MapError

BOX = (10.999, 47.999, 11.009, 48.009)
PLACE = {"display_name": "Town & $quare_{$, Bavaria", "boundingbox": ["48.0039", "48.0041", "11.0039", "11.0041"]}


@pytest.fixture(autouse=True)
def server(town_file, tmp_path, monkeypatch):
    state = SimpleNamespace(requests=[], status=200, places=[PLACE], finished=threading.Event())
    state.first_statuses, state.retry_after, state.headers, state.paths, state.pauses_s = [], None, [], [], []
    state.body = town_file.read_text(encoding="utf-8")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(self.path, json.dumps(state.places))

        def do_POST(self):
            self.answer(self.rfile.read(int(self.headers["Content-Length"])).decode(), state.body)

        def answer(self, request, body):
            state.requests.append(unquote_plus(request))
            state.headers.append(self.headers)
            state.paths.append(self.path.partition("?")[0])
            if body is None:
                state.finished.wait()
                return
            self.send_response(state.first_statuses.pop(0) if state.first_statuses else state.status)
            if state.retry_after:
                self.send_header("Retry-After", state.retry_after)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        monkeypatch.setattr(servers, "time", SimpleNamespace(sleep=state.pauses_s.append))
        for setting in ("overpass_url", "nominatim_url"):
            monkeypatch.setattr(osmnx.settings, setting, state.url)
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
    assert [headers["User-Agent"].partition("/")[0] for headers in server.headers] == ["cosim", "cosim"]
    assert "osmnx" not in "".join(map(str, server.headers)).lower()


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, '<osm><tag k="highway"/><remark> in &quot;query&quot; </remark></osm>', r'only part.*\(in "query"\)'),
        (200, '<osm><way><tag k="highway"', "cut short"),
        (200, "<html>Dispatcher error</html>", "not map data"),
        (200, "<osm><note/></osm>", "longitude comes before latitude"),
        (403, "", r"refused the request \(403 Forbidden\)"),
        (406, "", r"refused the request \(406 Not Acceptable\)"),
        (500, "", r"has a fault \(500"),
        (200, None, "timed out"),
    ],
)
def test_a_failed_download_is_tried_once_and_leaves_nothing(server, tmp_path, monkeypatch, status, body, message):
    server.status, server.body = status, body
    if body is None:
        monkeypatch.setattr(osmnx.settings, "requests_timeout", 0.2)
    with pytest.raises(MapError, match=message) as failure:
        import_map(tmp_path / "out", bbox=BOX)
    assert "busy" not in str(failure.value)
    assert len(server.requests) <= 1
    assert not list(tmp_path.iterdir())


def test_an_unknown_place(server, tmp_path):
    server.places = []
    with pytest.raises(MapError, match="No place called 'Atlantis'"):
        import_map(tmp_path / "out", place="Atlantis")


@pytest.mark.parametrize(("retry_after", "pauses_s"), [(None, [30, 60]), ("7", [7, 7]), ("soon", [30, 60])])
def test_a_busy_server_is_asked_again_after_a_pause(server, town_file, tmp_path, retry_after, pauses_s):
    server.first_statuses, server.retry_after = [429, 504], retry_after
    with pytest.warns(CosimWarning, match="is busy.*Trying again"):
        download(BOX, tmp_path / "map.osm.gz")
    assert gzip.decompress((tmp_path / "map.osm.gz").read_bytes()) == town_file.read_bytes()
    assert server.pauses_s == pauses_s


@pytest.mark.filterwarnings("ignore:.*is busy")
@pytest.mark.parametrize(("retry_after", "tries"), [(None, 4), ("86400", 1)])
def test_a_server_that_stays_busy_is_given_up(server, tmp_path, retry_after, tries):
    server.status, server.retry_after = 429, retry_after
    with pytest.raises(MapError, match=r"is busy \(429 Too Many Requests\).*--nominatim-url"):
        import_map(tmp_path / "out", place="Town")
    assert len(server.requests) == tries


def test_the_command_takes_other_servers(server, tmp_path):
    urls = {"overpass_url": f"{server.url}/mirror/interpreter", "nominatim_url": f"{server.url}/places/"}
    import_command(tmp_path / "out", place="Town", **urls)
    assert server.paths == ["/places/search", "/mirror/interpreter"]
    with pytest.raises(MapError, match="--overpass-url needs an address that begins with https://"):
        import_map(tmp_path / "other", bbox=BOX, overpass_url="127.0.0.1/api")


def test_a_bad_site_file_is_refused_before_the_download(server, tmp_path):
    (tmp_path / "sites.csv").write_text("east,north\n1,2\n")
    with pytest.raises(MapError, match="needs a header"):
        import_map(tmp_path / "out", place="Town", rsus="sites.csv")
    assert not server.requests


def test_too_large_an_area_is_refused_without_asking(server, tmp_path):
    with pytest.raises(MapError, match="limit for a download"):
        import_map(tmp_path / "out", bbox=(11, 48, 12, 49))
    assert not server.requests
