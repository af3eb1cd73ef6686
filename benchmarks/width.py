"""Times every feature through Python and the command line, on a small input and on one ten times larger.

    python benchmarks/width.py                     everything, as the table of docs/benchmarks/width.md
    python benchmarks/width.py locate classify     the features whose names hold one of these words
    python benchmarks/width.py --avx2              kernels compiled for AVX2 alone, against the usual ones
    python benchmarks/width.py --page FILE         also put the new rows in place of those in a Markdown page

Each figure comes from a new process. The last line is JSON. It needs Linux, for peak memory.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from width_features import FEATURES
from width_inputs import Files

from apercu.archive.atomic import replacing

SCALES = (1, 10)
WRONG = " (wrong answer)"
LONG_SECONDS, REPEAT_SECONDS, MOST_REPEATS = 4.0, 0.4, 15  # a long call is made once; others are repeated
KERNEL_FEATURES = [
    "locate, depth",
    "locate, cloud",
    "locate, photo by lines",
    "locate, photo by look",
    "refine",
    "deviation",
    "predict",
    "classify, classes",
    "describe, cloud",
    "interpret a photo",
    "tabletop, pixels",
]
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+popcnt"}
# What the `apercu` script does, and then its memory. A child's `ru_maxrss` would include its parent's.
COMMAND = """import sys
from apercu.cli import main
try:
    sys.exit(main())
finally:
    print(open("/proc/self/status").read(), file=sys.stderr)"""


def peak_mb(status):
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


def timed(call):
    cpu, wall = time.process_time(), time.perf_counter()
    right = bool(call())
    return time.process_time() - cpu, time.perf_counter() - wall, right


def has_compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("apercu.")]
    kernels = [value for module in modules for value in vars(module).values() if hasattr(value, "py_func")]
    return any(kernel.stats.cache_misses for kernel in kernels)


def measure_call(name, files):
    """In the child. None if this process made an input or compiled a kernel, which spoils its figures."""
    call = FEATURES[name].prepare(files)
    if files.made:
        return None
    first = timed(call)
    memory = peak_mb(Path("/proc/self/status").read_text())  # now: repeats pile up garbage
    later = [] if first[0] > LONG_SECONDS else [timed(call)]
    while later and len(later) < MOST_REPEATS and sum(cpu for cpu, _, _ in later) < REPEAT_SECONDS:
        later.append(timed(call))
    if files.made or has_compiled():
        return None
    cpu, wall, _ = map(statistics.median, zip(*later or [first], strict=True))
    return {"cpu": cpu, "wall": wall, "first": first[1], "mb": memory, "right": first[2]}


def environment(**settings):
    """Byte code is kept, as it is in an installed package."""
    return {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | settings


def through_python(name, files, **settings):
    words = [sys.executable, Path(__file__).resolve(), name, "--child", files.scale, "--inputs", files.folder]
    for _ in range(4):
        with tempfile.TemporaryDirectory() as scratch:
            printed = subprocess.check_output([*map(str, words)], cwd=scratch, env=environment(**settings))
        if figures := json.loads(printed.splitlines()[-1]):
            return figures
    sys.exit(f"{name}: compiles in every run; give numba a cache that it can write")


def open_page(url):
    """What a browser asks of `annotate` before the first click, and then Done."""
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for route, body in (("", None), ("model", None), ("photo/0", None), ("done", b"{}")):
        browser.open(url + route, body).read()


@contextmanager
def workers_mb(pid):
    """The peak memory of each process that `pid` starts, as last seen."""
    peaks, ended = {}, threading.Event()

    def watch():
        while not ended.wait(0.25):
            for file in Path("/proc").glob("[0-9]*/status"):
                with suppress(OSError, TypeError):  # it has ended
                    if f"\nPPid:\t{pid}\n" in (status := file.read_text()):
                        peaks[file] = peak_mb(status)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peaks
    finally:
        ended.set()
        watcher.join()


def run_command(words):
    def children_cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    cpu, wall, said = children_cpu(), time.perf_counter(), ""
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            [sys.executable, "-c", COMMAND, *words], cwd=scratch, env=environment(), **streams
        ) as run,
        workers_mb(run.pid) as workers,
    ):
        for line in run.stderr:
            said += line
            if page := re.match(r"Open (http://127\.0\.0\.1:\S+)", line):
                open_page(page[1])
    if run.returncode:
        sys.exit(f"apercu {' '.join(words)}\n{said}")
    memory = peak_mb(said) + sum(workers.values())
    figures = {"cpu": children_cpu() - cpu, "wall": time.perf_counter() - wall, "mb": memory}
    return figures, "compiling" in said.lower()


def through_command(name, files):
    words = [
        re.sub(r"^@([^/]+)", lambda name: str(files[name[1]]), word)
        for word in FEATURES[name].command.split()
    ]
    figures, compiled = run_command(words)
    return run_command(words)[0] if compiled else figures


def measure(name, folder):
    """For Python and for the command, the figures at each size."""
    feature, row = FEATURES[name], {"python": [], "command": []}
    for scale in SCALES if feature.sizes else SCALES[:1]:
        if feature.prepare:
            row["python"].append(through_python(name, Files(folder, scale)))
        if feature.command:
            row["command"].append(through_command(name, Files(folder, scale)))
    return row


def cell(sizes, key):
    def text(value):
        return f"{value:.0f}" if value >= 9.95 else f"{value:#.2g}"

    return ", ".join(text(figures[key]) for figures in sizes)


def table_line(cells):
    return f"| {' | '.join(cells)} |"


def print_head(*headings, texts=1):
    print(table_line(headings))
    print(table_line(["---"] * texts + ["---:"] * (len(headings) - texts)), flush=True)


def print_row(cells, page):
    """In the page, it replaces the row that has its feature and its number of columns."""
    print(line := table_line(cells), flush=True)
    if page:
        name = re.escape(cells[0].removesuffix(WRONG))
        old = rf"(?m)^\| {name}({re.escape(WRONG)})? \|([^|\n]*\|){{{len(cells) - 1}}}$"
        text, found = re.subn(old, lambda _: line, page.read_text(encoding="utf-8"))
        if not found:
            print(f"{page} has no row for {cells[0]}; add it", file=sys.stderr)
        with replacing(page) as stream:
            stream.write(text.encode())


def width(names, folder, page):
    python = ("Python CPU (s)", "wall", "first call", "MB")
    print_head("Feature", "Sizes", *python, "Command CPU (s)", "wall", "MB", texts=2)
    rows = {}
    for name in names:
        row = rows[name] = measure(name, folder)
        cells = [
            name + WRONG * any(not one["right"] for one in row["python"]),
            FEATURES[name].sizes,
        ]
        cells += [cell(row["python"], key) for key in ("cpu", "wall", "first", "mb")]
        print_row(cells + [cell(row["command"], key) for key in ("cpu", "wall", "mb")], page)
    return rows


def limited_to_avx2(names, folder, page):
    """The two builds take turns, and each keeps its best of three, so that a busy moment favours neither."""
    print_head("Feature", "Own CPU (s)", "AVX2 CPU (s)", "Ratio")
    builds, rows = ({}, AVX2 | {"NUMBA_CACHE_DIR": str(folder / "avx2-kernels")}), {}
    for name in (name for name in names if FEATURES[name].prepare):
        turns = [[through_python(name, Files(folder, 1), **build) for build in builds] for _ in range(3)]
        own, limited = (min(runs, key=lambda run: run["cpu"]) for runs in zip(*turns, strict=True))
        ratio, note = limited["cpu"] / own["cpu"], WRONG * (not limited["right"])
        rows[name] = {"own": own["cpu"], "avx2": limited["cpu"], "ratio": ratio}
        print_row([name + note, cell([own], "cpu"), cell([limited], "cpu"), f"{ratio:.2f}"], page)
    return rows


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", help="a feature's name, or a part of several (default: all)")
    parser.add_argument(
        "--avx2", action="store_true", help="compare the kernels' two builds, on small inputs"
    )
    parser.add_argument(
        "--inputs", type=Path, help="a folder that keeps the generated files for the next run"
    )
    parser.add_argument("--page", type=Path, help="a Markdown file whose rows are brought up to date")
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure_call(options.words[0], Files(options.inputs, options.child))))
        return
    names = [
        name
        for name in FEATURES
        if any(word == name if word in FEATURES else word in name for word in options.words)
    ]
    if options.words and not names:
        parser.error(f"no such feature; choose from: {'; '.join(FEATURES)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.inputs or Path(scratch)).resolve()
        if options.avx2:
            rows = limited_to_avx2(names or KERNEL_FEATURES, folder, options.page)
        else:
            rows = width(names or list(FEATURES), folder, options.page)
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
