"""The cache of kernels, tried by real processes on one small kernel."""

import os
import subprocess
import sys

import pytest

KERNEL = "from apercu.compiled import kernel\n\n@kernel\ndef grown(x):\n    return x * {}\n"
CALL = "import small; print(small.grown({}), sum(small.grown.stats.cache_hits.values()))"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "small.py").write_text(KERNEL.format(2))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))

    def start(code):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [sys.executable, "-Bc", code], cwd=tmp_path, env=environment, text=True, **pipes
        )

    return start


def test_a_read_only_install_keeps_its_kernels_in_the_users_cache_or_does_without(start, tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops even root from writing there
    (tmp_path / "home").touch()
    printed, warned = start(CALL.format(21)).communicate()
    assert printed == "42 0\n" and warned.count("ApercuWarning") == 1 and "NUMBA_CACHE_DIR" in warned

    (tmp_path / "home").unlink()
    assert [start(CALL.format(21)).communicate() for _ in range(2)] == [("42 0\n", ""), ("42 1\n", "")]


def test_two_processes_that_compile_at_once_leave_no_code_under_the_wrong_name(start):
    """Both read the index before either writes it, and the one that wrote it last writes its code first."""
    paused = (
        "import small; files = small.grown._cache._cache_file; write = files._save_data\n"
        "files._load_index = dict\n"
        "files._save_data = lambda *given: (print(flush=True), input(), write(*given))\n"
    )
    first = start(paused + CALL.format(21))
    first.stdout.readline()
    assert start(paused + CALL.format(1.25)).communicate("\n") == ("\n2.5 0\n", "")
    assert first.communicate("\n") == ("42 0\n", "")

    printed = start(f"{CALL.format(1.25)}; {CALL.format(21)}").communicate()
    assert printed == ("2.5 0\n42 1\n", "")


def test_a_full_disk_does_not_stop_a_kernel(start):
    pytest.importorskip("resource")
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert start(limited + CALL.format(21)).communicate()[0] == "42 0\n"
