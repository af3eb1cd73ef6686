import threading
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
def learn():
    """`Locator.learn` on a clock that ticks once a reading, so that no strategy depends on the load."""
    from apercu import Locator

    readings = threading.local()

    def clock():
        readings.count = getattr(readings, "count", 0) + 1
        return readings.count / 4096

    def learned(*arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            for module in ("context", "workbench"):
                patch.setattr(f"apercu.engine.{module}.thread_time", clock)
            return Locator.learn(*arguments, **options)

    return learned


@pytest.fixture(scope="session")
def bracket_locator(learn):
    """Finds `solids.bracket()`, under the name "bracket". Learning takes seconds, so tests share it."""
    from apercu.geometry.solids import bracket

    return learn({"bracket": bracket()})


@pytest.fixture(scope="session")
def bench():
    """The demo's frame, and the camera-from-model poses of its three brackets."""
    from apercu.geometry.solids import bracket
    from apercu.workflows.demo_scene import workbench

    return workbench(bracket())


@pytest.fixture(scope="session")
def bench_set(bench, tmp_path_factory):
    """A BOP folder whose test split is that frame."""
    from apercu.geometry.solids import bracket
    from apercu.io.bop import add_frame

    folder = tmp_path_factory.mktemp("bench-set")
    add_frame(folder, bench[0], {"bracket": list(bench[1])}, models={"bracket": bracket()}, split="test")
    return folder
