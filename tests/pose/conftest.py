import numpy as np
import pytest

from apercu.geometry.solids import bracket
from apercu.geometry.staging import stage_scene


@pytest.fixture(scope="session")
def part():
    return bracket()


@pytest.fixture(scope="session")
def stage(part):
    """Scenes that learning never saw: `stage(seed)` has one bracket, in view, on a cluttered table."""

    def staged(seed, copies=1, mesh=part, **options):
        options = {"noise": 0.001, "occlusion": 0.0, "distance": 4.5 * part.diameter} | options
        return stage_scene([mesh] * copies, np.random.default_rng([99, seed]), size=part.diameter, **options)

    return staged


@pytest.fixture(scope="session")
def error(part):
    """The mean distance between the bracket's vertices under two poses, in diameters."""

    def measured(found, truth):
        change = np.asarray(getattr(found, "camera_from_model", found)) - truth
        return np.linalg.norm(part.vertices @ change[:3, :3].T + change[:3, 3], axis=1).mean() / part.diameter

    return measured
