"""A real Dask scheduler and two workers on loopback, which cannot see the caller's files."""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import apercu
from apercu.cli import main
from apercu.geometry.solids import box, bracket
from apercu.io import write_png, write_shape
from apercu.pose.sense import sense_named
from apercu.workers.cluster import dask_workers
from apercu.workflows.demo_scenes import CLASSES, painted_streets

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
KINDS = ["plane", "tank"]
KILLED = 77  # a status


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes, file = folder, [], folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, job, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{job}", *LOOPBACK, *map(str, words)]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def add_worker(self):
        return self._start("worker", self.address, "--nthreads", 1, "--no-nanny", "--local-directory", ".")

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add_worker()
        yield cluster
    finally:
        cluster.close()


@pytest.fixture(scope="module")
def client(cluster):
    from distributed import Client

    with Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=120)
        yield client


@pytest.fixture
def run(cluster, client, tmp_path, monkeypatch, capsys):
    """Gives a command's JSON, which must be the same here and on the cluster. Its paths are relative."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        printed = []
        for where in ("--threads 1", f"--scheduler {cluster.address}"):
            assert main(shlex.split(f"{command} {where} --json")) == 0, capsys.readouterr().err
            printed.append(json.loads(capsys.readouterr().out))
        assert printed[0] == printed[1]
        return printed[0]

    return run


def hypotheses(folder):
    """All that the records hold of each hypothesis, which is all but the timings."""
    from apercu.archive.document import read_document

    (file,) = Path(folder).iterdir()
    return [
        {key: value for key, value in made.items() if key != "seconds"}
        for made in read_document(file)[1]["yields"]
    ]


def test_a_worker_killed_while_exploring_loses_no_hypothesis(cluster, client, tmp_path, monkeypatch):
    monkeypatch.setattr(sense_named("depth"), "rehearsals", 8)
    cluster.add_worker()
    client.wait_for_workers(2, timeout=120)
    tally, caller = tmp_path / "calls", os.getpid()

    @apercu.pose_generator()
    def fatal(frame, name, mesh):
        """Ends the worker that makes the sixth call, in the middle of its case."""
        with tally.open("ab", buffering=0) as calls:
            calls.write(b".")
            if calls.tell() == 6 and os.getpid() != caller:
                os._exit(KILLED)

    with dask_workers(cluster.address) as executor, ThreadPoolExecutor(1) as serial:
        for place, workers in {"there": executor, "here": serial}.items():
            apercu.Locator.learn(
                {"part": bracket()}, sources=[fatal], records=tmp_path / place, executor=workers
            )

    assert [process.poll() for process in cluster.processes].count(KILLED) == 1
    assert sum(len(made["case"]) for made in hypotheses(tmp_path / "here")) > 100
    np.testing.assert_equal(hypotheses(tmp_path / "there"), hypotheses(tmp_path / "here"))


def test_locate_and_evaluate_answer_as_they_do_here(run, cluster, bracket_locator, bench, bench_set):
    frame, truths = bench
    bracket_locator.save("b.apercu")
    for folder in ("depth", "found"):
        Path(folder).mkdir()
    for name, depth in {"1": frame.depth, "2": np.ones_like(frame.depth), "3": frame.depth}.items():
        write_png(f"depth/{name}.png", np.rint(depth * 1e4).astype(np.uint16))
    lens = {name: getattr(frame.camera, name) for name in ("fx", "fy", "cx", "cy", "width", "height")}
    Path("camera.json").write_text(json.dumps(lens | {"depth_scale": 0.1}))

    frames = run("locate b.apercu --depth depth --camera camera.json --overlay found --topmost")

    assert [len(one["found"]) for one in frames] == [len(truths), 0, len(truths)]
    assert sorted(file.name for file in Path("found").iterdir()) == ["1.png", "2.png", "3.png"]
    with dask_workers(cluster.address) as executor:
        (there,) = apercu.evaluate(bracket_locator, bench_set, executor=executor).outcomes
    (here,) = apercu.evaluate(bracket_locator, bench_set).outcomes
    assert len(here.poses) == len(truths) and np.array_equal(here.poses, there.poses)


def test_shapes_are_learned_classified_and_described_as_they_are_here(run, rng):
    for kind in KINDS:
        Path("shapes", kind).mkdir(parents=True)
        write_shape(f"shapes/{kind}/a.ply", apercu.generate_compound(kind, rng).mesh())
    write_shape("box.ply", box((1, 2, 5)))
    run("learn shapes shapes -o s.apercu")
    assert [one["label"] for one in run("classify s.apercu shapes/plane shapes/tank")] == KINDS
    assert [one["file"] for one in run("describe box.ply shapes/tank")] == ["box.ply", "shapes/tank/a.ply"]


def test_photos_are_learned_and_interpreted_as_they_are_here(run, cluster):
    images, labels = painted_streets(3, width=96)
    with dask_workers(cluster.address) as executor:
        interpreter = apercu.Interpreter.learn(images, labels, CLASSES, executor=executor)
        score = interpreter.evaluate(images, labels, executor=executor)
    assert score.pixel_accuracy > 0.8
    assert np.array_equal(score.confusion, interpreter.evaluate(images, labels).confusion)
    interpreter.save("s.apercu")
    for number, image in enumerate(images):
        write_png(f"{number}.png", image)
    assert all(scene["hypotheses"] for scene in run("interpret s.apercu 0.png 1.png 2.png"))


def test_a_bad_shape_is_named_by_the_worker_that_meets_it(cluster, client, tmp_path, capsys):
    (file := tmp_path / "speck.xyz").write_text("0 0 0\n" * 3)
    assert main(["describe", str(file), "--scheduler", cluster.address]) == 2
    assert capsys.readouterr().err.startswith(f"apercu: {file}: ")


@pytest.mark.parametrize("fault", ["no Dask scheduler answers", "the 'dask' extra", "tcp://HOST:PORT"])
def test_a_scheduler_that_cannot_be_used_gets_one_line(fault, tmp_path, monkeypatch, capsys):
    write_shape(tmp_path / "box.ply", box((1, 2, 5)))
    monkeypatch.setattr("apercu.workers.cluster.CONNECT_SECONDS", 0.3)
    if "extra" in fault:
        monkeypatch.setitem(sys.modules, "distributed", None)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "" if "PORT" in fault else f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["describe", str(tmp_path / "box.ply"), "--scheduler", address]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert fault in line
