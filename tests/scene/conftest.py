import pytest

import apercu
from apercu.workflows.demo_scenes import CLASSES, SCHEMAS, painted_streets


@pytest.fixture(scope="session")
def streets():
    return painted_streets(9, width=240)


@pytest.fixture(scope="session")
def unseen():
    return painted_streets(3, seed=1, width=240)


@pytest.fixture(scope="session")
def learned(streets):
    """With nothing written."""
    return apercu.Interpreter.learn(*streets, CLASSES)


@pytest.fixture(scope="session")
def written(learned):
    return learned.with_schemas(SCHEMAS)
