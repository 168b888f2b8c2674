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


@pytest.mark.skipif(os.name == "nt", reason="files are told apart by their inodes")
def test_nothing_is_shown_before_what_it_vouches_for_is_synced(run, tmp_path, monkeypatch):
    synced, unsynced, vouched, sync, replace = set(), set(), [], os.fsync, durable._replace

    def noting(file):
        sync(file)
        synced.add(inode := os.fstat(file).st_ino)
        unsynced.discard(inode)

    def checking(aside, path):
        synced.remove(aside.stat().st_ino)
        name = path.relative_to(tmp_path / "store.zarr").as_posix()
        if name == "zarr.json" or name.startswith("status/c"):
            assert not unsynced
            assert not [file for file in tmp_path.rglob(".*.partial") if file != aside]
            vouched.append(name)
        unsynced.add(path.parent.stat().st_ino)
        replace(aside, path)

    monkeypatch.setattr(os, "fsync", noting)
    monkeypatch.setattr(durable, "_replace", checking)
    for sweep in small(), small(14, ["basis_pursuit", "omp"], m=[20, 30]):
        run(sweep)
    assert not unsynced
    assert vouched[0] == vouched[-1] == "zarr.json"
    assert vouched.count("status/c/0/0/0") >= 1


def test_a_store_that_cannot_be_laid_out_stops_its_trials_and_starts_again(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(durable, "_replace", refusing(errno.ENOSPC))
        with pytest.raises(OSError, match="No space"):
            run(small())
    assert_same_results(run(small()), run(small(), "truth.zarr"))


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
