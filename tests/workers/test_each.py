"""`each`, on work whose right results are plain, and how learning is shared out by it."""

import operator
import os
import pickle
import threading
import time
import warnings
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import pytest

from apercu import Locator
from apercu.errors import ApercuError, ApercuWarning, InputError
from apercu.geometry.solids import box
from apercu.pose.sense import sense_named
from apercu.threads import default_workers
from apercu.workers import each, remote
from apercu.workers.processes import local_processes


class Elsewhere(Executor):
    """Threads that pickle every task and share no memory of work, as so many processes would."""

    def __init__(self, count, monkeypatch):
        self.pool, self.sizes, own = ThreadPoolExecutor(count), [], threading.local()

        class Kept:
            def __getattr__(self, name):
                return getattr(vars(own).setdefault("kept", remote.OrderedDict()), name)

        for name in ("__contains__", "__getitem__", "__setitem__", "__len__"):
            setattr(Kept, name, lambda self, *given, name=name: self.__getattr__(name)(*given))
        monkeypatch.setattr(remote, "_kept", Kept())
        monkeypatch.setattr(remote, "_relay_warnings", lambda: None)

    def submit(self, task):
        self.sizes.append(len(packed := pickle.dumps(task)))
        return self.pool.submit(lambda: pickle.loads(packed)())


def slowly(_ballast, number):
    time.sleep(0.01)
    return number


@pytest.fixture(scope="module")
def processes():
    with local_processes(2, int) as executor:
        yield executor


@pytest.fixture(params=["default", "threads", "processes"])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(3) as threads:
            yield threads
    else:
        yield request.getfixturevalue("processes") if request.param == "processes" else None


@pytest.mark.parametrize("count", [0, 1, 50])
def test_results_come_in_order_and_items_are_read_here(executor, count):
    readers, told = set(), []

    def read(item):
        readers.add(os.getpid())
        return -item

    options = {
        "read": read,
        "executor": executor,
        "progress": lambda *given: told.append(given),
        "stage": "s",
    }
    assert list(each(operator.mul, range(count), range(count), **options)) == [-n * n for n in range(count)]
    assert readers <= {os.getpid()} and told == [("s", done, count) for done in range(count + 1)]


def test_an_endless_input_is_read_only_a_little_ahead(executor):
    items = iter(range(10**9))
    assert next(each(abs, items, executor=executor)) == 0
    assert next(items) < 1000


def test_errors_and_warnings_reach_the_caller(executor):
    with pytest.raises(ZeroDivisionError):
        list(each(partial(operator.truediv, 1), [1, 0, 2], executor=executor))
    with pytest.warns(ApercuWarning) as warned:
        list(each(partial(warnings.warn, category=ApercuWarning), ["one", "two"], executor=executor))
    assert sorted(str(warning.message) for warning in warned) == ["one", "two"]


@pytest.mark.parametrize("count", [1, 6])
def test_large_work_is_sent_about_once_a_worker_and_every_worker_is_used(count, monkeypatch):
    executor = Elsewhere(count, monkeypatch)
    assert list(each(partial(slowly, bytes(10**6)), range(60), executor=executor)) == list(range(60))
    assert count <= sum(size > 10**6 for size in executor.sizes) <= 3 * count - 2


def test_two_workers_take_an_object_each_and_share_the_third(monkeypatch, tmp_path):
    monkeypatch.setattr(sense_named("depth"), "rehearsals", 2)
    executor, stages = Elsewhere(2, monkeypatch), {}
    executor._max_workers = 2
    models = {name: box((0.04, 0.07, height)) for name, height in {"c": 0.1, "a": 0.13, "b": 0.16}.items()}

    def progress(stage, done, total):
        stages[stage] = done

    locator = Locator.learn(models, records=tmp_path, executor=executor, progress=progress)

    assert (stages["learning"], stages["exploring b"]) == (2, 2) and len(list(tmp_path.iterdir())) == 3
    diameters = {name: model.diameter for name, model in locator.models.items()}
    assert list(diameters) == list(models)
    assert diameters == pytest.approx({name: mesh.diameter for name, mesh in models.items()})


def test_what_is_no_executor_is_refused():
    with pytest.raises(InputError, match="Executor, not int"):
        next(each(abs, [1], executor=4))


def test_a_dead_process_is_one_plain_error():
    with pytest.raises(ApercuError, match="--processes"), local_processes(1, int) as executor:
        list(each(os._exit, [1], executor=executor))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_the_default_counts_only_the_cpus_that_may_be_used():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert default_workers() == 1
    finally:
        os.sched_setaffinity(0, allowed)
