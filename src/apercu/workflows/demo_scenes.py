"""Learning street scenes from painted ones, and interpreting others."""

from dataclasses import dataclass

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.scene.interpreter import Interpreter
from apercu.scene.result import Scene
from apercu.scene.schemas import Evidence, Schema
from apercu.scene.scores import Score
from apercu.threads import Progress

CLASSES = ("sky", "house", "roof", "window", "door", "tree", "grass", "road", "car")
SCHEMAS = (
    Schema("facade", part_of="street"),
    Schema("house", part_of="facade"),
    Schema("roof", part_of="facade"),
    Schema("opening", part_of="house", key=[Evidence("inside house", at_least=0.2)]),
    Schema("window", is_a="opening"),
    Schema("door", is_a="opening"),
    Schema("road", part_of="street"),
    Schema("grass", part_of="street"),
    Schema("car", part_of="street", secondary=[Evidence("on road", at_least=0.5)]),
)
TRAINING_PHOTOS, TEST_PHOTOS = 18, 6
_WIDTH, _HEIGHT = 400, 300  # of the canvas, in its own units


class _Canvas:
    def __init__(self, rng: np.random.Generator, width: int) -> None:
        self.rng, self.scale = rng, width / _WIDTH
        self.labels = np.zeros((width * _HEIGHT // _WIDTH, width), np.uint8)
        self.colours, self.grain = np.zeros((*self.labels.shape, 3), np.uint8), np.zeros_like(self.labels)

    def tint(self, colour: tuple[int, int, int], spread: float = 12) -> list[int]:
        return (
            np.clip(colour + self.rng.normal(0, spread, 3) + self.rng.normal(0, spread), 0, 255)
            .astype(int)
            .tolist()
        )

    def fill(
        self, name: str, corners: Array | list[tuple[float, float]], colour: list[int], grain: int = 2
    ) -> None:
        outline = [np.rint(np.multiply(corners, self.scale)).astype(np.int32)]
        for layer, value in (
            (self.labels, [CLASSES.index(name)]),
            (self.colours, colour),
            (self.grain, [grain]),
        ):
            cv2.fillPoly(layer, outline, value)

    def box(
        self,
        name: str,
        left: float,
        top: float,
        width: float,
        height: float,
        colour: list[int],
        grain: int = 2,
    ) -> None:
        self.fill(
            name, np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (width, height) + (left, top), colour, grain
        )

    def blob(self, name: str, x: float, y: float, radius: float, colour: list[int], grain: int) -> None:
        turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        reach = radius * self.rng.uniform(1 - grain / 100, 1, 24)
        self.fill(name, np.c_[x + reach * np.cos(turn), y + reach * np.sin(turn)], colour, grain)

    def house(self, left: float, ground: float, bays: int) -> None:
        floors, glass = int(self.rng.integers(2, 4)), self.tint((70, 90, 120))
        top, right, door = ground - 46 * floors, left + 44 * bays, self.rng.integers(bays)
        self.box("house", left, top, right - left, ground - top, self.tint((190, 165, 145), 25), 5)
        eaves = [(left - 8, top), (left + 20, top - 30), (right - 20, top - 30), (right + 8, top)]
        self.fill("roof", eaves, self.tint((125, 80, 70), 18), 10)
        for floor, bay in np.ndindex(floors, bays):
            x, y = left + 44 * bay + 11, ground - 46 * floor
            if (floor, bay) == (0, door):
                self.box("door", x, y - 37, 22, 37, self.tint((110, 70, 50), 20))
            else:
                self.box("window", x, y - 36, 22, 24, glass)

    def car(self, left: float, ground: float) -> None:
        body = np.array([(0, -8), (0, -24), (16, -28), (26, -42), (60, -42), (72, -28), (90, -24), (90, -8)])
        self.fill("car", body + np.array([left, ground]), self.tint((130, 120, 130), 55), 1)
        self.box("car", left + 28, ground - 38, 31, 11, self.tint((70, 90, 120)))
        for wheel in (20, 70):
            self.blob("car", left + wheel, ground - 9, 9, [25, 25, 25], 1)


def painted_street(rng: np.random.Generator, width: int = 400) -> tuple[Array, Array]:
    """A 4:3 picture of houses, trees and cars, and the number in `CLASSES` of each pixel."""
    canvas, horizon = _Canvas(rng, width), rng.uniform(170, 205)
    canvas.box("sky", 0, 0, _WIDTH, _HEIGHT, canvas.tint((160, 195, 235)), 0)
    canvas.box("grass", 0, horizon - 12, _WIDTH, _HEIGHT, canvas.tint((95, 140, 70)), 12)
    left, right = horizon + rng.uniform(18, 40, 2)
    canvas.fill(
        "road",
        [(0, left), (_WIDTH, right), (_WIDTH, _HEIGHT), (0, _HEIGHT)],
        canvas.tint((105, 105, 108), 7),
        5,
    )
    x = rng.uniform(-40, 30)
    while x < _WIDTH:
        bays, gap = int(rng.integers(2, 5)), rng.uniform(50, 100)
        canvas.house(x, horizon, bays)
        x += 44 * bays + gap
        canvas.box("tree", x - gap / 2 - 5, horizon - 40, 10, 48, canvas.tint((85, 65, 45)), 10)
        canvas.blob("tree", x - gap / 2, horizon - 65, rng.uniform(30, 48), canvas.tint((60, 110, 55)), 26)
    for place in rng.permutation(3)[: rng.integers(1, 3)]:
        canvas.car(130 * place + rng.uniform(0, 35), rng.uniform(262, 290))
    noise = cv2.GaussianBlur(rng.normal(0, 3, canvas.labels.shape), (0, 0), 0.8) * (canvas.grain + 1.0)
    shade = cv2.resize(
        rng.uniform(0.8, 1.1, (3, 4)), canvas.labels.shape[::-1], interpolation=cv2.INTER_CUBIC
    )
    image = cv2.GaussianBlur(canvas.colours, (0, 0), 0.6) * shade[..., None] + noise[..., None]
    return image.clip(0, 255).astype(np.uint8), canvas.labels


def painted_streets(count: int, seed: int = 0, width: int = 400) -> tuple[list[Array], list[Array]]:
    rng = np.random.default_rng(seed)
    pairs = [painted_street(rng, width) for _ in range(count)]
    return [image for image, _ in pairs], [labels for _, labels in pairs]


@dataclass(frozen=True)
class Demo:
    interpreter: Interpreter
    score: Score  # on streets that it has not seen
    image: Array  # one of those
    scene: Scene


def demo_scenes(seed: int = 0, progress: Progress | None = None) -> Demo:
    images, labels = painted_streets(TRAINING_PHOTOS + TEST_PHOTOS, seed)
    seen, unseen = slice(TRAINING_PHOTOS), slice(TRAINING_PHOTOS, None)
    interpreter = Interpreter.learn(images[seen], labels[seen], CLASSES, schemas=SCHEMAS, progress=progress)
    score = interpreter.evaluate(images[unseen], labels[unseen])
    return Demo(interpreter, score, images[-1], interpreter.interpret(images[-1]))
