"""Every comparison with a peer, rerun by the script that its page names.

    python benchmarks/compare.py [DATA] [--topics locate readers] [--quick]

Run it in the peers' environment (docs/benchmarks/README.md). Each row gives apercu's figure, the peer's, and
their ratio, which is over 1 where apercu is better. Scripts run one after another, on one thread. The last
line is JSON. The status is 1 if a topic failed, or lacked its data or its packages.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from apercu.cli.printing import note, print_json, print_table, say

HERE = Path(__file__).resolve().parent
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
LESS_IS_BETTER = ("ms", "s", "MB")


@dataclass(frozen=True)
class Figure:
    case: str
    measure: str
    ours: float
    peers: float

    @property
    def ratio(self) -> float | None:
        more, less = self.ours, self.peers
        if self.measure.split()[-1] in LESS_IS_BETTER:
            more, less = less, more
        return more / less if less else None


def locate(lines: list[dict]) -> Iterator[Figure]:
    baselines = {line["set"]: line for line in lines if line.get("input") == "baseline"}
    for ours in (line for line in lines if line.get("input") not in (None, "baseline")):
        case, peer = f"{ours['set']}, {ours['input']}", baselines[ours["set"]]
        yield Figure(case, "recall", ours["recall"], peer["recall"])
        yield Figure(case, "median ms", 1e3 * ours["median_cpu_s"], 1e3 * peer["median_cpu_s"])


def photos(lines: list[dict]) -> Iterator[Figure]:
    for line in lines:
        ours, peer = line["apercu"], line["sift"]
        yield from (Figure(line["set"], share, ours[share], peer[share]) for share in ("right", "tight"))
        yield Figure(line["set"], "ms", 1e3 * ours["cpu_s"], 1e3 * peer["cpu_s"])


def classify(lines: list[dict]) -> Iterator[Figure]:
    for line in lines:
        for key, measure in {"accuracy": "accuracy", "part_miou": "part mIoU", "ms": "ms"}.items():
            if f"fpfh_{key}" in line:
                case = f"{line['set']}, {line['shapes']}, {line['shots']} shot"
                yield Figure(case, measure, line[key], line[f"fpfh_{key}"])


def interpret(lines: list[dict]) -> Iterator[Figure]:
    for name, methods in lines[-1].items():
        ours, peer = methods["apercu"], methods["baseline"]
        yield Figure(name, "mean IoU", ours["mean_iou"], peer["mean_iou"])
        yield Figure(name, "ms", 1e3 * ours["cpu_s"], 1e3 * peer["cpu_s"])


def readers(lines: list[dict]) -> Iterator[Figure]:
    for file, both in ((file, both) for file, both in lines[-1].items() if "trimesh" in both):
        for key, measure in {"cpu_s": "s", "peak_mb": "peak MB"}.items():
            yield Figure(file, measure, both["apercu"][key], both["trimesh"][key])


@dataclass(frozen=True)
class Topic:
    peer: str
    imports: str  # what the peer needs
    script: str
    data: str | None  # its folder in DATA
    figures: Callable[[list[dict]], Iterator[Figure]]  # from the script's lines of JSON
    quick: str  # the options that choose a subset, if it has one
    options: tuple[str, ...] = ()


TOPICS = {
    "locate": Topic(
        peer="OpenCV point pairs",
        imports="open3d, cv2.ppf_match_3d",
        script="locate.py",
        data="pose",
        figures=locate,
        quick="--sets visp --inputs rgbd",
        options=("--baseline", sys.executable),
    ),
    "photos": Topic(
        peer="OpenCV SIFT", imports="cv2", script="photos.py", data="buildings", figures=photos, quick=""
    ),
    "classify": Topic(
        peer="Open3D FPFH",
        imports="open3d",
        script="shapes.py",
        data="shapes",
        figures=classify,
        quick="--sets dales-objects --shots 1 --draws 1",
    ),
    "interpret": Topic(
        peer="SLIC and boosting",
        imports="skimage",
        script="scenes.py",
        data="scenes",
        figures=interpret,
        quick="--sets camvid --train-images 10",
    ),
    "network": Topic(
        peer="DINOv2 and a linear head",
        imports="torch, transformers",
        script="scenes.py",
        data="scenes",
        figures=interpret,
        quick="--sets camvid --train-images 10",
        options=("--network",),
    ),
    "readers": Topic(
        peer="trimesh",
        imports="trimesh",
        script="readers.py",
        data=None,
        figures=readers,
        quick="",  # smaller files are read too soon to time
    ),
}


class NotRunError(Exception):
    pass


def measured(topic: Topic, data: Path, quick: bool) -> list[Figure]:
    if topic.data and not (data / topic.data).is_dir():
        raise NotRunError(f"{data / topic.data} is no folder")
    probe = subprocess.run([sys.executable, "-c", f"import {topic.imports}"], capture_output=True, text=True)
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        raise NotRunError(f"`import {topic.imports}` fails ({cause}); see docs/benchmarks/README.md")
    command = [sys.executable, str(HERE / topic.script), *([str(data)] if topic.data else []), *topic.options]
    command += topic.quick.split() if quick else []
    note(shlex.join(command))
    ended = subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, text=True)
    if ended.returncode:
        raise NotRunError(f"{topic.script} ended with status {ended.returncode}")
    lines = [json.loads(line) for line in ended.stdout.splitlines() if line.startswith("{")]
    if not (figures := list(topic.figures(lines))):
        raise NotRunError(f"{topic.script} found nothing to compare")
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--topics", nargs="+", choices=TOPICS, default=list(TOPICS))
    parser.add_argument("--quick", action="store_true", help="a small part of the slow topics")
    arguments, results, not_run = parser.parse_args(), {}, {}
    for name in arguments.topics:
        topic, start = TOPICS[name], time.perf_counter()
        try:
            figures = measured(topic, arguments.data, arguments.quick)
        except NotRunError as error:
            not_run[name] = str(error)
            say(f"{name}: not run, because {error}")
        else:
            results[name] = [asdict(figure) | {"ratio": figure.ratio} for figure in figures]
            say(f"{name}, in {time.perf_counter() - start:.0f} s")
            rows = [list(row.values()) for row in results[name]]
            print_table(["case", "measure", "apercu", topic.peer, "ratio"], rows, digits=3)
        print(flush=True)
    print_json({"figures": results, "not_run": not_run})
    return int(bool(not_run))


if __name__ == "__main__":
    sys.exit(main())
