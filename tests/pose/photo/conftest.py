"""A made-up building, painted and photographed by the rasteriser alone."""

import cv2
import numpy as np
import pytest

import apercu
from apercu.geometry.poses import pose_from, rotation_about
from apercu.geometry.render import render

CAMERA = apercu.Camera(fx=700, fy=700, cx=399.5, cy=299.5, width=800, height=600)
WIDTH, HEIGHT, TEXELS = 20.0, 10.0, 50  # metres, and texels to a metre


def rectangle(x, z, width, height):
    return np.array([[x, z], [x + width, z], [x + width, z + height], [x, z + height]])


def circle(x, z, radius):
    turns = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    return np.c_[x + radius * np.cos(turns), z + radius * np.sin(turns)]


class Front:
    """A wall in the plane y = 0 that faces -y, with dark openings and stains of its own."""

    def __init__(self, openings, seed, outlined=True):
        wall = rectangle(0, 0, WIDTH, HEIGHT)
        loops = [wall, *openings]
        starts = np.cumsum([0, *map(len, loops)])
        edges = [np.c_[ring, np.roll(ring, -1)] for ring in map(np.arange, starts[:-1], starts[1:])]
        vertices, faces = np.insert(np.vstack(loops), 1, 0, axis=1), np.array([[0, 1, 2], [0, 2, 3]])
        self.mesh = apercu.Mesh(vertices, faces, np.vstack(edges[0 if outlined else 1 :]))

        rng, size = np.random.default_rng(seed), (int(WIDTH * TEXELS), int(HEIGHT * TEXELS))
        paint = (
            cv2.resize(rng.normal(170, 14, (50, 100)), size, interpolation=cv2.INTER_CUBIC)
            .clip(0, 255)
            .astype(np.uint8)
        )
        for loop in openings:
            corners = (loop * (1, -1) + (0, HEIGHT)) * (np.array(size) - 1) / (WIDTH, HEIGHT)
            cv2.fillPoly(paint, [np.rint(corners * 16).astype(np.int32)], 60, cv2.LINE_8, 4)
        uv = wall / (WIDTH, HEIGHT) * 0.99999
        self.painted = apercu.Mesh(vertices[:4], faces, uv=uv, texture=np.dstack([paint] * 3))

    @staticmethod
    def pose(pan_deg=0.0, roll_deg=0.0, distance=24.0, aim=(10, 0, 5)):
        level = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]) @ rotation_about((0, 0, 1), np.radians(pan_deg))
        rotation = rotation_about((0, 0, 1), np.radians(roll_deg)) @ rotation_about((1, 0, 0), -0.1) @ level
        return pose_from(rotation, (0, 0, distance) - rotation @ aim)

    def color(self, *poses, camera=CAMERA):
        drawn = render(
            camera.resized(2 * camera.width, 2 * camera.height), [self.painted] * len(poses), poses
        )
        color = np.where(drawn.depth[..., None] > 0, drawn.color, np.uint8(235))
        return cv2.resize(color, (camera.width, camera.height), interpolation=cv2.INTER_AREA)

    def frame(self, *poses, camera=CAMERA, **options):
        return apercu.Frame(camera=camera, color=self.color(*poses, camera=camera), **options)

    def learn(self, *poses):
        examples = [apercu.Example(self.frame(pose), {"front": [pose]}) for pose in poses]
        goal = apercu.Goal(rotation_deg=10, depth=0.1, image_angle_deg=1)
        return apercu.Locator.learn({"front": self.mesh}, examples=examples, goal=goal, inputs=["photo"])


@pytest.fixture(scope="session", autouse=True)
def few_rehearsals():
    from apercu.pose.photo.sense import SENSE

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SENSE, "rehearsals", 4)
        yield


@pytest.fixture(scope="session")
def camera():
    return CAMERA


@pytest.fixture(scope="session")
def front():
    """Its windows repeat, so a pose one window off fits most of them."""
    windows = [rectangle(x, z, 1.4, 2.0) for x in np.arange(1.5, 18, 3) for z in (3.5, 7)]
    return Front([*windows, rectangle(4.2, 0.2, 2, 2.6)], seed=1)


@pytest.fixture(scope="session")
def other_front():
    return Front([rectangle(x, z, 1.5, 1.2) for x in np.arange(1, 18, 2.3) for z in (1, 3.6, 6.2)], seed=2)


@pytest.fixture(scope="session")
def round_front():
    """Its wire frame has no straight edge."""
    rounds = [(3, 3, 1.6), (8, 3, 1.6), (14, 3.5, 2.2), (5, 7.5, 1), (11, 7.5, 1.2), (17, 7.8, 0.9)]
    return Front([circle(*given) for given in rounds], seed=3, outlined=False)


@pytest.fixture(scope="session")
def by_lines(front):
    return front.learn()


@pytest.fixture(scope="session")
def by_look(front):
    return front.learn(front.pose(-25), front.pose(20))
