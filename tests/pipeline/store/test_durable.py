"""Stores on file systems that offer less than a local Linux disk."""

import errno
import os
import stat
import subprocess
import sys

import pytest
from support import assert_same_results, small

from wl1lab.pipeline.errors import BusyError, StoreError
from wl1lab.pipeline.store import durable


def refusing(number):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    return refuse


def test_a_mount_that_cannot_sync_folders_holds_a_store(run, monkeypatch):
    truth, sync = run(small(), "truth.zarr"), os.fsync

    def files_only(file):
        (refusing(errno.EINVAL) if stat.S_ISDIR(os.fstat(file).st_mode) else sync)(file)

    monkeypatch.setattr(os, "fsync", files_only)
    assert_same_results(run(small()), truth)


def test_a_failed_sync_names_its_file_and_replaces_nothing(tmp_path, monkeypatch):
    durable.write_durably(file := tmp_path / "chunk", b"old")
    monkeypatch.setattr(os, "fsync", refusing(errno.EIO))
    with pytest.raises(OSError, match="chunk"):
        durable.write_durably(file, b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOLCK, errno.ENOSYS])
def test_a_mount_without_locks_is_named_and_nothing_is_lost(run, monkeypatch, number):
    with monkeypatch.context() as patch:
        patch.setattr(durable, "_lock", refusing(number))
        with pytest.raises(StoreError, match=r"store\.zarr is on a file system that gives no lock"):
            run(small())
    assert run(small()).status.all()


@pytest.mark.skipif(os.name == "nt", reason="release 0.2.0 does not run on Windows")
def test_the_lock_of_release_0_2_and_ours_exclude_each_other(tmp_path):
    lock = tmp_path / "lock"
    take = f"import fcntl; f = open({str(lock)!r}, 'a+'); fcntl.lockf(f, 6); print(); input()"
    command, pipes = [sys.executable, "-uc", take], dict.fromkeys(("stdin", "stdout"), -1)
    with durable.sole_writer(lock, tmp_path):
        assert b"BlockingIOError" in subprocess.run(command, input=b"", capture_output=True).stderr
    with subprocess.Popen(command, **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(BusyError), durable.sole_writer(lock, tmp_path):
            pass
        holder.communicate(b"\n")
