import numpy as np
import pytest

import apercu

KINDS = ("plane", "tank", "building")


@pytest.fixture(scope="session")
def scan():
    """Points on a generated object, and the name of the part that each lies on."""

    def make(kind, seed, count=1500, without=None):
        rng = np.random.default_rng([seed, KINDS.index(kind)])
        compound = apercu.Compound(p for p in apercu.generate_compound(kind, rng) if p.name != without)
        cloud, faces = compound.mesh().sample(count, rng)
        return cloud.points, np.repeat([p.name for p in compound], [len(p.mesh().faces) for p in compound])[
            faces
        ]

    return make


@pytest.fixture(scope="session")
def training(scan):
    classes = [kind for kind in KINDS for _ in range(2)]
    shapes, parts = zip(*(scan(kind, seed) for seed, kind in enumerate(classes)), strict=True)
    return list(shapes), classes, list(parts)


@pytest.fixture(scope="session")
def classifier(training):
    return apercu.ShapeClassifier().fit(*training)
