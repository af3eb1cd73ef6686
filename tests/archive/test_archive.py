import errno
import json
import os
import random
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from apercu import InputError
from apercu.archive import document
from apercu.archive.atomic import replacing
from apercu.archive.document import read_document, read_kind, write_document

CONTENT = {"a": [1, 2.5, None, "é", float("inf")], "b": {"$array": np.arange(600.0).reshape(2, 300)}}


@pytest.fixture
def path(tmp_path):
    write_document(tmp_path / "a.apercu", "thing", CONTENT)
    return tmp_path / "a.apercu"


def test_a_document_reads_back_and_saves_to_the_same_bytes(path):
    first = path.read_bytes()
    np.testing.assert_equal(read_document(path), ("thing", CONTENT))
    write_document(path, *read_document(path))
    assert path.read_bytes() == first and read_kind(path) == ("thing", 2)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), InputError)],
)
def test_ctrl_c_or_a_full_disk_leaves_the_old_file_and_nothing_else(path, monkeypatch, fault, raised):
    def fail(_):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        write_document(path, "other", {})
    assert read_document(path)[0] == "thing" and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
@pytest.mark.parametrize(
    ("fault", "last_words", "drafts"),
    [
        ("signal.raise_signal(signal.SIGINT)", "KeyboardInterrupt", 0),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))", "cannot be written", 0),
        ("signal.raise_signal(signal.SIGKILL)", "", 1),
    ],
)
def test_a_process_that_is_stopped_halfway_through_a_save_leaves_the_old_file(
    path, fault, last_words, drafts
):
    script = (
        "import resource, signal, sys, numpy as np; from apercu.archive.document import write_document\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler); write = np.lib.format.write_array\n"
        f"np.lib.format.write_array = lambda *given, **options: (write(*given, **options), {fault})\n"
        "write_document(sys.argv[1], 'other', {'a': np.ones(1000), 'b': np.ones(1000)})"
    )
    before = path.read_bytes()
    ended = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert ended.returncode and last_words in ended.stderr.strip().rpartition("\n")[2]
    assert path.read_bytes() == before and len(list(path.parent.iterdir())) == 1 + drafts


def test_saving_through_a_link_keeps_the_link_and_the_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    with replacing(link) as stream:
        stream.write(b"new")
    assert link.is_symlink() and path.read_bytes() == b"new" and path.stat().st_mode & 0o777 == 0o600


def test_a_newer_version_is_refused_by_name(path):
    with zipfile.ZipFile(path, "w") as members:
        members.writestr("document.json", json.dumps({"format": "apercu", "version": 7}))
    with pytest.raises(InputError, match=r"version 7.*upgrade"):
        read_document(path)


def test_expansion_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(document, "MAX_EXPANDED_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_document(path)


def test_a_pickle_is_never_loaded(path):
    header = {"format": "apercu", "version": 1, "kind": "thing", "content": {"$array": 0}}
    with zipfile.ZipFile(path, "w") as members:
        members.writestr("document.json", json.dumps(header))
        with members.open("0.npy", "w") as member:
            np.save(member, np.array([{}]))
    with pytest.raises(InputError):
        read_document(path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_a_mutated_file_gives_the_saved_content_or_an_error(path):
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(1000):
        place = rng.randrange(-200, 500) % len(whole)
        path.write_bytes(whole[:place] + rng.choice([b"", bytes([rng.randrange(256)]) + whole[place + 1 :]]))
        try:
            np.testing.assert_equal(read_document(path), ("thing", CONTENT))
        except InputError as error:
            refused += "\n" not in str(error)
    assert refused > 500
