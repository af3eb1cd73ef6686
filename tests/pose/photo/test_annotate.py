"""`apercu annotate`, through its server on loopback and in headless Chromium."""

import json
import re
import shutil
import subprocess
import threading
import time
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest

from apercu.cli import main
from apercu.geometry.pose_error import surface_error
from apercu.geometry.poses import moved
from apercu.io.bop import read_bop
from apercu.io.images import write_png
from apercu.io.writers import write_shape
from apercu.workflows.annotate.annotator import Annotator
from apercu.workflows.annotate.server import AnnotationServer

CORNERS = [0, 1, 2, 3]
NAME = "<b>front</b>"


def send(port, method, path, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()


@pytest.fixture
def truths(front):
    return [front.pose(25, 5), front.pose(-15)]


@pytest.fixture
def server(front, truths, tmp_path):
    photos = {f"{n}.png": front.frame(pose) for n, pose in enumerate(truths)}
    with AnnotationServer(Annotator(NAME, front.mesh, photos, tmp_path / "examples")) as server:
        server.thread = threading.Thread(target=server.serve_forever, args=[0.02])
        server.thread.start()
        yield server
        server.shutdown()


def clicks(front, camera, truth, corners=CORNERS):
    points = front.mesh.vertices[corners]
    pixels = camera.project(moved(truth, points))
    return {
        "photo": 0,
        "points": ((points - front.mesh.centre) / front.mesh.diameter).tolist(),
        "pixels": pixels.tolist(),
    }


def saved_errors(folder, front, truths):
    poses = [next(iter(view.poses.values()))[0] for view in read_bop(folder).views("train")]
    return [
        surface_error(front.mesh.vertices, *pair) / front.mesh.diameter
        for pair in zip(poses, truths, strict=True)
    ]


def test_only_the_page_itself_is_answered(server, front, camera, truths, tmp_path):
    port, root = server.server_port, server.root
    assert server.server_address[0] == "127.0.0.1"
    assert send(port, "POST", root + "solve", clicks(front, camera, truths[0]))[0] == 200
    for method, route in (("GET", ""), ("GET", "photo/0"), ("POST", "save"), ("POST", "done")):
        assert send(port, method, "/" + route)[0] == 403
        assert send(port, method, root + route, Origin="http://example.test")[0] == 403
        assert send(port, method, root + route, Host=f"example.test:{port}")[0] == 403
    assert send(port, "GET", root + "annotator.py")[0] == 404
    assert not (tmp_path / "examples").exists()


def test_bad_clicks_are_explained_and_leave_nothing_to_save(server, front, camera, truths):
    good = clicks(front, camera, truths[0], [*CORNERS, 6])
    cases = [
        (clicks(front, camera, truths[0], [0, 1, 2, 2]), "4 different points"),
        (clicks(front, camera, truths[0], [4, 5, 12, 13]), "one line"),
        (good | {"pixels": [*good["pixels"][:4], [700, 80]]}, "no pose fits"),
        (good | {"points": "abc"}, "array of numbers"),
        (good | {"photo": 7}, "not understood"),
    ]
    assert send(server.server_port, "POST", server.root + "solve", good)[0] == 200
    for request, cause in [*cases, (None, "no pose to save")]:
        route = "solve" if request else "save"
        status, answer = send(server.server_port, "POST", server.root + route, request or {"photo": 0})
        assert status == 400
        assert cause in json.loads(answer)["error"]


def test_the_command_saves_an_example_once(front, camera, truths, tmp_path, capsys, monkeypatch):
    write_shape(tmp_path / "front.ply", front.mesh)
    write_png(tmp_path / "photo.png", front.color(truths[0]))
    (tmp_path / "camera.json").write_text(
        json.dumps({key: getattr(camera, key) for key in ("fx", "fy", "cx", "cy", "width", "height")})
    )
    statuses = []

    def user(url):
        port, root = re.fullmatch(r"http://127\.0\.0\.1:(\d+)(/.*)", url).groups()
        for route in ("solve", "save", "save"):
            statuses.append(send(int(port), "POST", root + route, clicks(front, camera, truths[0]))[0])
        send(int(port), "POST", root + "done")

    monkeypatch.setattr("webbrowser.open", user)
    monkeypatch.chdir(tmp_path)
    words = ["annotate", "front.ply", "photo.png", "--units", "m", "--camera", "camera.json", "--json", "-o"]
    assert main([*words, "examples"]) == 0
    assert statuses == [200, 200, 400]
    assert [row["photo"] for row in json.loads(capsys.readouterr().out)] == ["photo.png"]
    assert max(saved_errors(tmp_path / "examples", front, truths[:1])) < 0.003
    assert len(read_bop(tmp_path / "examples").models["obj_000001"].mesh.edges) == len(front.mesh.edges)
    assert main([*words, "photo.png"]) == 2


class Browser:
    """As much of the WebDriver protocol as the test needs."""

    def __init__(self, port, binary):
        flags = [
            "--headless=new",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--disable-background-networking",
            "--window-size=1400,800",
        ]
        self.port, self.root = port, "/session"
        wanted = {"alwaysMatch": {"goog:chromeOptions": {"binary": binary, "args": flags}}}
        self.root += "/" + self.call("", capabilities=wanted)["sessionId"]

    def call(self, route, **body):
        status, answer = send(self.port, "POST", self.root + route, body)
        assert status == 200, answer
        return json.loads(answer)["value"]

    def value(self, expression):
        return self.call("/execute/sync", script=f"return {expression}", args=[])

    def click(self, name, place=(8, 8)):
        box = self.value(f"document.getElementById('{name}').getBoundingClientRect().toJSON()")
        move = {
            "type": "pointerMove",
            "x": round(box["x"] + place[0]),
            "y": round(box["y"] + place[1]),
            "duration": 0,
        }
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.call("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": [move, *press]}])

    def wait_for(self, words):
        while words not in (note := self.value("document.getElementById('note').textContent")):
            assert not self.value("document.getElementById('note').className"), note
            assert time.monotonic() < self.deadline, note
            time.sleep(0.1)


@pytest.fixture
def browser():
    driver, binary = shutil.which("chromedriver"), shutil.which("chromium") or shutil.which("google-chrome")
    if not (driver and binary):
        pytest.skip("no Chromium with chromedriver")
    with subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            started = next(line for line in process.stdout if "successfully" in line)
            browser = Browser(int(re.search(r"port (\d+)", started)[1]), binary)
            browser.deadline = time.monotonic() + 600
            yield browser
            send(browser.port, "DELETE", browser.root)
        finally:
            process.terminate()


def test_rough_clicks_snap_and_a_proposal_is_accepted_in_chromium(
    browser, server, front, camera, truths, tmp_path
):
    browser.call("/url", url=server.url)
    browser.wait_for("0 of at least 4")
    assert browser.value("document.getElementById('name').textContent") == NAME
    given = clicks(front, camera, truths[0])
    rough = np.array(given["pixels"]) + np.array([[4, -3], [-4, 3], [3, 4], [4, 2]])
    for point, pixel in zip(given["points"], rough.tolist(), strict=True):
        browser.click("model", browser.value(f"onModel({point})"))
        browser.click("photo", browser.value(f"onPhoto({pixel})"))
    browser.wait_for("Snapped")
    assert browser.value("lines.length") == len(front.mesh.edges)
    browser.click("save")
    browser.wait_for("Saved")

    browser.value("Object.assign(element('photos'), {selectedIndex: 1}).dispatchEvent(new Event('change'))")
    browser.wait_for("0 of at least 4")
    browser.click("propose")
    browser.wait_for("Check that")
    browser.click("save")
    browser.wait_for("Saved")
    browser.click("done")
    server.thread.join(60)

    assert not server.thread.is_alive()
    assert max(saved_errors(tmp_path / "examples", front, truths)) < 0.003
