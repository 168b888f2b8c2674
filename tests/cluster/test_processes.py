"""What a trial's process, its signals, its output and its descendants may and may not do."""

import multiprocessing
import os
import pty
import resource
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from math import inf

import cloudpickle
import psutil
import pytest
from support import COMMAND, SWEEP, assert_same_results, has_ended, small, wait_for

import wl1lab
from wl1lab.cluster import ClusterError
from wl1lab.cluster.internal import catch_up
from wl1lab.cluster.isolation import Pool, WithdrawnError


def work(function):
    """Pickled by value, so that a child needs no library to run ``function`` on each item."""

    class Work:
        def prepare(self):
            pass

        def __call__(self, batch, proceed):
            return [function(item) for index, item in enumerate(batch) if proceed(index)]

    return cloudpickle.dumps(Work())


def attempt(pool, function, batch=(0,), token="work", time_limit=20):
    return pool.run(token, work(function), batch, inf, time_limit)


@pytest.fixture(params=["as it is", "as on macOS"])
def pool(request, tmp_path, monkeypatch):
    """The second neither forks loaded libraries nor uses what only Linux offers."""
    (tmp_path / "not_linux.py").write_text(
        "from wl1lab.cluster.processes import keeper; keeper.LINUX = False"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with closing(Pool(2, 2e9, ("not_linux",) if "macOS" in request.param else ())) as pool:
        yield pool


def test_a_trial_can_stop_what_it_started(pool):
    def trial(_):
        with multiprocessing.get_context("fork").Pool(2) as others:
            next(others.imap_unordered(time.sleep, [0.01, 600]))
        with ProcessPoolExecutor(2) as others:  # When one dies, it terminates the rest.
            others.submit(time.sleep, 600)
            broken = type(others.submit(os._exit, 1).exception()).__name__
        ends = []
        for number in (signal.SIGTERM, signal.SIGINT):
            program = subprocess.Popen(["sleep", "600"])
            program.send_signal(number)
            ends.append(program.wait())
        if (fork := os.fork()) == 0:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                os._exit(42)
            os._exit(0)
        return broken, ends, os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])

    assert attempt(pool, trial).result == [("BrokenProcessPool", [-15, -2], 42)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_request_to_stop_is_no_trials_fault_unless_it_always_draws_one(pool, tmp_path, number):
    def trial(item):
        """Every process is signalled, as at a job's end: once for each item, or always."""
        if item == "always" or not (tmp_path / item).exists():
            (tmp_path / item).touch()
            try:
                subprocess.run(["sh", "-c", f"kill -{int(number)} 0; sleep 9"], check=True)
            except BaseException:
                return "a wrong result"
        return item

    assert attempt(pool, trial, "ab").result == ["a", "b"]
    fault = attempt(pool, trial, ["a", "always"]).fault
    assert (fault.index, fault.kind) == (1, "crashed")
    assert f"signal {number}" in fault.message


@pytest.mark.parametrize(
    ("ending", "kind"), [("crash", "crashed"), ("hang", "timeout"), ("return", None)]
)
def test_nothing_that_a_trial_started_outlives_its_process(pool, tmp_path, ending, kind):
    def trial(_):
        daemon = ["sh", "-c", "sleep 600 >/dev/null & echo $!"]
        pids = [int(subprocess.check_output(daemon, start_new_session=True))]
        if (fork := os.fork()) == 0:  # It holds the channel to the worker open.
            time.sleep(600)
        (tmp_path / "pids").write_text(" ".join(map(str, [*pids, fork, os.getpid()])))
        if ending == "crash":
            os._exit(3)
        time.sleep(600 if ending == "hang" else 0)

    fault = attempt(pool, trial, time_limit=1 if ending == "hang" else 20).fault
    assert (fault and fault.kind) == kind
    pool.close()
    for pid in (tmp_path / "pids").read_text().split():
        wait_for(partial(has_ended, int(pid)), 5)


@pytest.mark.parametrize("generations", [1, 2], ids=["keeper", "nursery"])
def test_a_pool_outlives_any_of_its_own_processes(pool, tmp_path, generations):
    def trial(_):
        pids = os.getpid(), subprocess.Popen(["sleep", "600"]).pid
        (tmp_path / "pids").write_text(" ".join(map(str, pids)))
        psutil.Process().parents()[generations - 1].kill()
        time.sleep(600)

    assert attempt(pool, trial).fault.kind == "killed"
    for pid in (tmp_path / "pids").read_text().split():
        wait_for(partial(has_ended, int(pid)), 5)
    assert attempt(pool, str, token="next").result == ["0"]


def test_a_child_costs_one_open_file_and_their_lack_is_named():
    def meet(item):
        (folder, count), pid = item, str(os.getpid())
        os.mkdir(os.path.join(folder, pid))  # noqa: PTH102, PTH118
        while len(os.listdir(folder)) < count:  # noqa: PTH208
            time.sleep(0.05)
        return pid

    limits, me = resource.getrlimit(resource.RLIMIT_NOFILE), psutil.Process()
    with tempfile.TemporaryDirectory() as folder, closing(Pool(20, 2e10)) as pool:
        before = me.num_fds()
        with ThreadPoolExecutor(20) as threads:
            found = threads.map(lambda _: attempt(pool, meet, [(folder, 20)]).result[0], range(20))
            assert len(set(found)) == 20
        assert me.num_fds() <= before + 20
    with closing(Pool(1, 2e9)) as pool:
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        try:
            with pytest.raises(ClusterError, match="fewer workers, or raise ulimit -n"):
                attempt(pool, str)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_withdrawing_one_sweep_blames_no_trial_and_spares_the_other(pool, tmp_path):
    def trial(name):
        (tmp_path / name).touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return name

    with ThreadPoolExecutor() as threads:
        a, b = (threads.submit(attempt, pool, trial, name, name) for name in "ab")
        wait_for(lambda: (tmp_path / "a").exists() and (tmp_path / "b").exists())
        pool.withdraw("a")
        (tmp_path / "go").touch()
        assert isinstance(a.exception(), WithdrawnError)
        assert b.result().result == ["b"]


def test_prints_of_every_kind_reach_standard_error(capfd, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")

    def trial(_):
        print("λ")
        print("second", file=sys.stderr)
        os.system("echo third")
        print("x" * 300_000, end="")
        os._exit(1)

    with closing(Pool(1, 2e9)) as pool:
        attempt(pool, trial)
    catch_up()
    assert capfd.readouterr() == ("", "\\u03bb\nsecond\nthird\n" + "x" * 300_000)


CHATTY = """import os, sys

from wl1lab.solvers import omp

print("imported")


def recover(A, y, k):
    print("." * {size})
    print("a remark", file=sys.stderr)
    assert os.system("echo and another") == 0
    return omp(A, y, k=k).x
"""


def chatty(folder, size=10):
    (folder / "chatty.py").write_text(CHATTY.format(size=size))
    (folder / "s.toml").write_text(SWEEP.replace("basis_pursuit", "chatty.py:recover"))
    return small(algorithm={"name": "omp", "label": "chatty.py:recover"})


@pytest.mark.parametrize("fate", ["pipe", "terminal", "streams"])
def test_a_sweep_is_the_same_when_its_output_is_closed(run, here, fate):
    truth = chatty(here)
    reader, writer = pty.openpty() if fate == "terminal" else os.pipe()
    shell = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"] if fate == "streams" else []
    command = [*shell, *COMMAND, "run", "s.toml", "--store", "s.zarr", "--workers", "1"]
    os.close(reader)
    with open(writer, "wb") as output:  # noqa: PTH123
        assert subprocess.run(command, stdout=output, stderr=output, timeout=120).returncode == 0
    assert_same_results(wl1lab.open_store("s.zarr"), run(truth))


def test_a_reader_that_stalls_holds_up_no_trial_and_learns_what_it_missed(run, here):
    truth = chatty(here, 2 * 10**6)
    script = "import wl1lab; wl1lab.run('s.toml', 's.zarr', workers=1); open('ended', 'w')"
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            wait_for((here / "ended").exists)
            text = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert text.count(b"prints are left out here") == 1
    assert b"36/36" in text
    assert_same_results(wl1lab.open_store("s.zarr"), run(truth))
