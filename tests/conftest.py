from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is no part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no data folder")
    return folder


@pytest.fixture(scope="session")
def bracket_locator():
    """Finds `solids.bracket()`, under the name "bracket". Learning takes seconds, so tests share it."""
    from apercu import Locator
    from apercu.geometry.solids import bracket

    return Locator.learn({"bracket": bracket()})
