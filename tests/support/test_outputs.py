"""Nothing is lost: not an earlier output, a user's file or an input."""

import errno
import functools
import hashlib
import itertools
import json
import os
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import mcutool
from mcutool.support import folders, outputs
from mcutool.support.folders import MANIFEST
from mcutool.support.outputs import Kind
from mcutool.support.resources import BOARDS

OLD = {"a.c": b"old", "gone/b.c": b"old", "src/c.c": b"old"}
NEW = {"a.c": b"new", "more/d.c": b"new", "src/c.c": b"new"}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and named pipes")


write_folder = functools.partial(folders.write_folder, keys=["a.c"])


def write_file(path, content):
    outputs.write_file(path, b"MCUT" + content, Kind.CHECKPOINT)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def failing(method, turn, fault):
    """Has a method of Path do its work, and fail after it at one turn."""
    real, turns = getattr(Path, method), itertools.count()

    def call(*arguments):
        real(*arguments)
        if next(turns) == turn:
            raise fault

    return mock.patch.object(Path, method, call)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_folder_is_as_it_was_after_a_failure_to_write_any_file(tmp_path, fault):
    write_folder(tmp_path, OLD)
    before = contents(tmp_path)
    for turn in range(len(NEW) + 1):
        with (
            failing("write_bytes", turn, fault),
            pytest.raises((KeyboardInterrupt, mcutool.UsageError)),
        ):
            write_folder(tmp_path, NEW)
        assert contents(tmp_path) == before


@pytest.mark.parametrize("turn", range(5))
def test_a_folder_is_whole_after_an_interruption_among_its_renames(tmp_path, turn):
    write_folder(tmp_path / "whole", NEW)
    write_folder(tmp_path / "out", OLD)
    with failing("replace", turn, KeyboardInterrupt()), pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path / "out", NEW)
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_failure_leaves_the_old_file_and_no_new_folder(tmp_path):
    write_file(tmp_path / "a", b"old")
    for write in (
        lambda: write_file(tmp_path / "a", b"new"),
        lambda: write_file(tmp_path / "x/y/a", b"new"),
        lambda: write_folder(tmp_path / "x/y", NEW),
    ):
        with failing("write_bytes", 0, KeyboardInterrupt()), pytest.raises(KeyboardInterrupt):
            write()
        assert contents(tmp_path) == {"a": b"MCUTold"}


def test_a_run_that_was_killed_before_its_manifest_can_be_repeated(tmp_path):
    write_folder(tmp_path, NEW)
    whole = contents(tmp_path)
    (tmp_path / MANIFEST).unlink()
    write_folder(tmp_path, NEW)
    assert contents(tmp_path) == whole


def test_edits_are_kept_and_named(tmp_path, caplog):
    write_folder(tmp_path, OLD)
    for name in ("a.c", "gone/b.c"):
        (tmp_path / name).write_bytes(b"mine")
    write_folder(tmp_path, NEW)
    found = contents(tmp_path)
    assert [found[n] for n in ("a.c", "a.c.edited-1", "gone/b.c")] == [b"new", b"mine", b"mine"]
    assert len(caplog.messages) == 2


def test_new_line_endings_are_no_edit(tmp_path, caplog):
    write_folder(tmp_path, {"a.c": b"old\n"})
    (tmp_path / "a.c").write_bytes(b"old\r\n")
    write_folder(tmp_path, {})
    assert contents(tmp_path).keys() == {MANIFEST}
    assert not caplog.messages


@posix
def test_a_changed_manifest_removes_nothing_of_the_users(tmp_path):
    out = tmp_path / "out"
    write_folder(out, OLD)
    (tmp_path / "outside").write_bytes(b"old")
    (out / "mine.c").write_bytes(b"mine")
    (out / "up").symlink_to(tmp_path)
    digest = json.loads((out / MANIFEST).read_bytes())["outputs"][0]["files"]["a.c"]
    names = ["../outside", str(tmp_path / "outside"), "up/outside", "up", "mine.c", ".", "", "\0"]
    (out / MANIFEST).write_text(
        json.dumps({"format": 1, "files": dict.fromkeys([*names, "a.c"], digest)})
    )
    write_folder(out, {})
    assert (out / "up/outside").read_bytes() == b"old"
    assert (out / "mine.c").read_bytes() == b"mine"


@posix
def test_links_and_pipes_stay_what_they_are(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", b"new")
    assert (tmp_path / "real").read_bytes() == b"MCUTnew"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600

    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        write_file(tmp_path / "pipe", b"new")
        assert pipe.read() == b"MCUTnew"

    (tmp_path / "a.c").symlink_to("nowhere")
    with pytest.raises(mcutool.UsageError, match="did not write it"):
        write_folder(tmp_path, NEW)


def test_writers_of_one_folder_take_turns(tmp_path, caplog):
    def write(number):
        write_folder(tmp_path, dict.fromkeys(("same", f"own{number}"), b"%d" % number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(40)))
    found = contents(tmp_path)
    assert found.keys() == {MANIFEST, "same", f"own{int(found['same'])}"}
    assert not caplog.messages


@pytest.mark.parametrize(
    "command",
    [
        "run m.circle --input x.npz -o m.circle",
        "run m.circle --input x.npz --trace alias.npz",
        "run m.circle --input x.npz --plugin p.py -o p.py",
        "report m.circle --board kit -o kit/board.toml",
        "test m.circle --board kit --junit kit/board.toml",
        "split m.circle --at 0 --squash m.circle",
    ],
)
def test_no_output_replaces_an_input(cli, example, tmp_path, command):
    shutil.copy(example, "m.circle")
    shutil.copytree(BOARDS / "nrf52", "kit")
    np.savez("x.npz", in0=np.zeros(mcutool.load(example).inputs[0].shape))
    os.link("x.npz", "alias.npz")
    Path("p.py").touch()
    before = contents(tmp_path)
    status, _, error = cli(*command.split())
    assert (status, "its own source" in error) == (2, True), error
    assert contents(tmp_path) == before


def test_a_model_is_never_replaced_by_its_own_parts(cli, example):
    cli("split", example, "--at", 2, "-o", "out")
    status, _, error = cli("split", "out/part_0.circle", "--at", 0, "-o", "out")
    assert (status, "its own source" in error) == (2, True)


def generate(cli, example, *names, options=()):
    named = (word for name in names for word in ("--name", name))
    return cli(
        "generate", *[example] * len(names), *named, "--cpu", "cortex-m4", "-o", "out", *options
    )


def test_libraries_of_different_names_share_a_folder(cli, example, tmp_path):
    generate(cli, example, "a")
    first = contents(tmp_path / "out")
    del first[MANIFEST]
    assert generate(cli, example, "b")[0] == 0
    both = contents(tmp_path / "out")
    assert first.items() < both.items()
    assert {"b.c", "b.h", "b_kernels.S", "README-b.md"} < both.keys()
    for name in "aba":
        generate(cli, example, name)
        assert contents(tmp_path / "out") == both
    cli("generate", example, "--name", "b", "--cpu", "generic", "-o", "out")
    assert both.keys() - contents(tmp_path / "out").keys() == {"b_kernels.S"}
    assert generate(cli, example, "a", "b")[0] == 0
    assert not (tmp_path / "out" / "a.c").exists()


@pytest.mark.parametrize(("first", "options"), [("a", ["--format", "cmake"]), ("ab", [])])
def test_a_library_that_another_would_break_is_left_whole(cli, example, tmp_path, first, options):
    generate(cli, example, *first, options=options)
    before = contents(tmp_path)
    status, _, error = generate(cli, example, "b", options=options)
    assert (status, "belongs to another output" in error) == (2, True)
    assert contents(tmp_path) == before


def test_a_folder_with_a_manifest_of_format_1_is_still_known(cli, example, tmp_path, caplog):
    out = tmp_path / "out"
    out.mkdir()
    old = {"a.h": b"old", "a_gone.c": b"old", "README.md": b"old"}
    for name, content in old.items():
        (out / name).write_bytes(content)
    digests = dict.fromkeys(old, hashlib.sha256(b"old").hexdigest())
    (out / MANIFEST).write_text(json.dumps({"format": 1, "files": digests}))
    generate(cli, example, "b")
    assert old.items() < contents(out).items()
    generate(cli, example, "a")
    assert not old.items() & contents(out).items()
    assert (out / "b.c").exists()
    assert not caplog.messages


@pytest.mark.parametrize(
    "command",
    [
        "run m.circle --input x.npz -o",
        "run m.circle --input x.npz --trace",
        "report m.circle --board nrf52 -o",
        "test m.circle --board nrf52 --on sim --junit",
        "split m.circle --at 0 --squash",
        "convert m.circle",
        "train m.circle --data x.npz --last 1 --epochs 1 -o",
        "train m.circle --data x.npz --last 1 --epochs 1 -o t.circle --checkpoint",
    ],
)
def test_an_output_replaces_only_a_file_of_its_own_kind(cli, example, tmp_path, command):
    shutil.copy(example, "m.circle")
    shutil.copy(example.with_name("samples.npz"), "x.npz")
    mine = Path("mine.circle")
    with zipfile.ZipFile("letter.docx", "w") as archive:
        archive.writestr("word/document.xml", "Dear")
    for content in b"int main(void);", b"<!doctype html><p>Hi", Path("letter.docx").read_bytes():
        mine.write_bytes(content)
        status, _, error = cli(*command.split(), mine)
        assert (status, "exists and is not" in error, mine.read_bytes()) == (2, True, content)
    mine.unlink()
    assert [cli(*command.split(), mine)[0] for _ in range(2)] == [0, 0]


def test_a_name_that_is_too_long_is_a_usage_error(cli, example):
    assert cli("build", example, "--board", "x" * 300)[0] == 2
    assert cli("generate", example, "--cpu", "generic", "-o", "x" * 300)[0] == 2


def test_a_result_never_replaces_a_sample_of_a_folder(cli, example, tmp_path):
    sample = tmp_path / "samples.npz"
    sample.write_bytes(before := example.with_name("samples.npz").read_bytes())
    status, _, error = cli("run", example, "--input", tmp_path, "--output", sample)
    assert (status, sample.read_bytes()) == (2, before)
    assert "may be one of them" in error
