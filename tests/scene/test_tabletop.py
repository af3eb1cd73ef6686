import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import apercu
from apercu.cli import main
from apercu.geometry import solids
from apercu.geometry.poses import inverse, moved, pose_from, rotation_about
from apercu.geometry.render import render
from apercu.geometry.sensor import DepthSensor

CAMERA = apercu.Camera(fx=600, fy=600, cx=319.5, cy=239.5, width=640, height=480)
TURN = rotation_about((1, 0, 0), np.radians(-125))
CAMERA_FROM_TABLE = inverse(pose_from(TURN, (0, 0, 0.05) - 0.9 * TURN[:, 2]))


def bottle(radius, height):
    side = [(radius, 0), (radius, 0.6 * height), (0.013, 0.78 * height), (0.013, height)]
    return solids.revolution([(0, 0), *side, (0, height)], 24)


def lamp(radius, height):
    side = [(0.045, 0), (0.045, 0.012), (0.009, 0.02), (0.009, 0.65 * height), (radius, 0.65 * height)]
    return solids.revolution([(0, 0), *side, (radius / 2, height), (0, height)], 24)


THINGS = {
    "box": (solids.box((0.18, 0.16, 0.06)), (-0.16, -0.05, 0.03)),
    "bottle": (bottle(0.035, 0.2), (-0.16, -0.05, 0.06)),
    "lamp": (lamp(0.065, 0.23), (0.2, 0.1, 0)),
    "front": (solids.box((0.06, 0.04, 0.12)), (0.03, -0.15, 0.06)),
    "back": (solids.box((0.08, 0.05, 0.08)), (0.0, -0.03, 0.04)),
    "table": (solids.box((1.1, 0.9, 0.02)), (0, 0, -0.01)),
    "wall": (solids.box((4, 0.02, 3)), (0, 0.8, 0)),
}


@pytest.fixture(scope="module")
def rendering():
    meshes, places = zip(*THINGS.values(), strict=True)
    return render(CAMERA, meshes, [CAMERA_FROM_TABLE @ pose_from(np.eye(3), place) for place in places])


@pytest.fixture(scope="module")
def frame(rendering):
    sensor = DepthSensor(noise=0.001, distance=0.9, holes=9)
    return apercu.Frame(camera=CAMERA, depth=sensor.measure(rendering, np.random.default_rng(0)))


@pytest.fixture(scope="module")
def classifier():
    shapes = [bottle(0.03, 0.22), bottle(0.04, 0.19), lamp(0.06, 0.25), lamp(0.07, 0.21)]
    return apercu.ShapeClassifier().fit(shapes, ["bottle", "bottle", "lamp", "lamp"])


def by_name(scene, rendering):
    ids = (int(np.median(scene.owners[rendering.instance == n])) for n in range(len(THINGS)))
    return SimpleNamespace(**{name: scene.hypotheses[n] for name, n in zip(THINGS, ids, strict=True)})


def test_it_says_what_is_there_what_stands_on_what_and_what_hides_what(frame, rendering, classifier):
    scene = apercu.Tabletop(classifier=classifier).interpret(frame)
    the = by_name(scene, rendering)

    names = ["unknown", "bottle", "lamp", "unknown", "unknown", "support surface", "backdrop"]
    assert [found.name for found in vars(the).values()] == names
    assert len(scene.find("object")) == 5
    assert the.bottle.related("on") == [the.box.id]
    assert all(found.related("on") == [the.table.id] for found in (the.box, the.lamp, the.front, the.back))
    assert (the.front.related("hides"), the.back.related("hides")) == ([the.back.id], [])
    assert np.allclose(the.box.position, moved(CAMERA_FROM_TABLE, np.array([THINGS["box"][1]]))[0], atol=0.03)
    assert len(scene.details[the.lamp.id].cylinders) > 0
    json.dumps(scene.to_document(), allow_nan=False)


@pytest.mark.parametrize("others", [0, 1000])
def test_a_locators_object_takes_its_pixels_and_bears_others(frame, rendering, others):
    found = SimpleNamespace(
        name="crate",
        confidence=0.99,
        rectified_mask=rendering.instance == 0,
        camera_from_centred=rendering.poses[0],
        model=SimpleNamespace(mesh=THINGS["box"][0]),
        evidence=SimpleNamespace(weights={"fit": 4.0}),
    )
    models = dict.fromkeys([*map(str, range(others)), "crate"])
    scene = apercu.Tabletop(SimpleNamespace(models=models, locate=lambda frame: [found])).interpret(frame)
    the = by_name(scene, rendering)

    assert (the.box.name, the.bottle.name, len(scene.find("object"))) == ("crate", "unknown", 5)
    assert (the.bottle.related("on"), the.box.related("on")) == ([the.box.id], [the.table.id])
    assert scene.details[the.box.id] is found
    assert scene.classes[int(np.median(scene.labels[rendering.instance == 0]))] == "crate"


def test_something_held_in_the_air_stands_on_nothing():
    poses = [CAMERA_FROM_TABLE @ pose_from(np.eye(3), place) for place in ((0, 0, -0.01), (0, 0, 0.2))]
    depth = render(CAMERA, [THINGS["table"][0], solids.sphere(0.04)], poses).depth
    (ball,) = apercu.Tabletop().interpret(apercu.Frame(camera=CAMERA, depth=depth)).find("object")
    assert ball.relations == ()


def test_a_frame_with_nothing_in_it_has_no_objects(rng, classifier):
    speck = np.pad(np.ones((3, 3)), ((200, 277), (300, 337)))
    for depth in (speck, np.ones((480, 640)), rng.uniform(0.5, 3, (480, 640))):
        assert (
            apercu.Tabletop(None, classifier)
            .interpret(apercu.Frame(camera=CAMERA, depth=depth))
            .find("object")
            == []
        )


def test_the_command_interprets_a_depth_image(frame, classifier, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.rint(frame.depth * 1000).astype(np.uint16)).save("d.png")
    intrinsics = {name: getattr(CAMERA, name) for name in ("fx", "fy", "cx", "cy", "width", "height")}
    (tmp_path / "camera.json").write_text(json.dumps(intrinsics))
    classifier.save("c.apercu")

    line = "interpret c.apercu --depth d.png --camera camera.json --depth-scale 0.001 --overlay o.png --json"
    assert main(line.split()) == 0

    told = json.loads(capsys.readouterr().out)["hypotheses"]
    (on,) = (found["relations"]["on"] for found in told if found["name"] == "bottle")
    assert told[on[0]]["name"] == "unknown"
    assert Image.open("o.png").size == (640, 480)
