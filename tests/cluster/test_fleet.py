"""The rules by which workers are kept, over hours of a made-up clock."""

from types import SimpleNamespace

import pytest

from wl1lab.cluster import Allocation, Local
from wl1lab.cluster.internal import default_cluster
from wl1lab.cluster.slurm import fleet, steps
from wl1lab.cluster.slurm.commands import CommandError
from wl1lab.cluster.slurm.driver import _tend
from wl1lab.cluster.slurm.queue import Job, Queue
from wl1lab.cluster.specs import ClusterError

HOUR = 3600
WAITING, HELD = Job("PENDING", "Priority"), Job("PENDING", "launch failed requeued held")
TIME_OUT = CommandError("sbatch failed: Socket timed out", passing=True)


class Site:
    """A queue in which each new job is ``fate``, or whose sbatch raises that."""

    def __init__(self):
        self.now, self.fate, self.listed, self.looks, self.tries = 0, WAITING, {}, [], []

    def submit(self, log, by_job):
        self.tries.append(self.now)
        if isinstance(self.fate, Exception):
            raise self.fate
        self.listed[job := str(len(self.tries))] = self.fate
        return job

    def jobs(self):
        self.looks.append(self.now)
        return dict(self.listed)

    def cancel(self, jobs=()):
        for job in jobs or list(self.listed):
            self.listed.pop(job, None)

    def wait(self, seconds, *workers):
        for _ in range(seconds):
            self.now += 1
            notice = _tend([self.fleet], list(workers))
            self.fleet.round.result()
        return notice


@pytest.fixture
def site(monkeypatch, tmp_path):
    site = Site()
    monkeypatch.setattr(fleet, "monotonic", lambda: site.now)
    site.fleet = fleet.Fleet(site, 3, tmp_path)
    yield site
    site.fleet.close()
    assert not site.listed


def test_the_queue_is_read_once_a_minute_while_jobs_wait_and_never_while_they_work(site):
    assert site.wait(HOUR) == "jobs wait in the queue: 3 for Priority"
    assert 55 <= len(site.looks) <= 65
    site.looks.clear()
    assert site.wait(HOUR, "1", "2", "3") == ""
    site.wait(1, "1", "2")
    assert (site.looks[1:], sorted(site.listed)) == ([], ["1", "2", "4"])


@pytest.mark.parametrize(
    ("fate", "words"),
    [
        (HELD, "launch failed requeued held"),
        (Job("PENDING", "InvalidAccount"), "can never be scheduled"),
        (TIME_OUT, "Socket timed out"),
        (CommandError("sbatch rejected the job: no budget"), "no budget"),
    ],
)
def test_no_trouble_ends_a_sweep_that_has_a_worker_but_one_without_gives_up(site, fate, words):
    site.wait(10, "1", "2", "3")
    site.fate = fate
    site.wait(2 * HOUR, "1")
    assert "1" in site.listed
    assert len(site.tries) < 2 * HOUR / 55
    with pytest.raises(ClusterError, match=words):
        site.wait(2 * HOUR)


def test_time_outs_before_the_first_job_are_retried_ever_more_slowly(site):
    site.fate = TIME_OUT
    assert "trying again" in site.wait(60)
    assert site.tries == [1, 2, 4, 8, 16, 32]
    site.fate = WAITING
    site.wait(10)
    assert len(site.listed) == 3


def test_a_limit_on_submissions_or_a_persons_hold_is_waited_out(site):
    site.fate = Job("PENDING", "JobHeldAdmin")
    site.wait(2)
    del site.listed["3"]
    site.fate = CommandError("sbatch failed: QOSMaxSubmitJobPerUserLimit", passing=True)
    assert "one_job = true" in site.wait(2 * HOUR)
    assert sorted(site.listed) == ["1", "2"]


def test_only_the_variables_that_contradict_the_script_are_withheld():
    script = "#SBATCH -p long\n#SBATCH --qos=low -C fast\n#SBATCH --mem=2G\nsrun --account=x"
    withheld = {name.removeprefix("SBATCH_") for name in Queue("name", script).without}
    assert withheld >= {"PARTITION", "QOS", "CONSTRAINT", "MEM_PER_CPU"}
    assert not withheld & {"ACCOUNT", "TIMELIMIT", "EXPORT"}


@pytest.mark.parametrize(
    ("memory", "cores"),
    [({}, [72, 72, 4]), ({"CPU": "2000"}, [72, 72, 4]), ({"NODE": "8000"}, [7, 8, 4])],
)
def test_each_node_runs_as_many_trials_as_its_cores_and_memory_allow(monkeypatch, memory, cores):
    variables = {f"SLURM_MEM_PER_{unit}": size for unit, size in memory.items()}
    variables |= {"SLURM_JOB_NODELIST": "n[1-3]", "SLURM_JOB_CPUS_PER_NODE": "72(x2),4"}
    for name, value in (variables | {"SLURMD_NODENAME": "n1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(steps, "slurm", lambda *command: "Welcome!\nn1\nn2\nn3\n")
    assert [share.cores for share in steps.allocated().values()] == cores


def test_a_job_in_which_no_step_can_start_gives_up(monkeypatch, tmp_path):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(steps, "monotonic", lambda: clock.now)
    monkeypatch.setenv("PATH", str(tmp_path))
    supplier = steps.Steps({"n1": steps.Share(1, 0)}, [], [])
    for clock.now in range(5):
        _tend([supplier], [])
    clock.now = 60
    with pytest.raises(ClusterError, match=r"no node of this job can run a worker.*srun"):
        _tend([supplier], [])


@pytest.mark.parametrize(
    ("nodes", "step", "kind"),
    [("1", "", Local), ("3", "", Allocation), ("3", "0", Local), ("3", "4294967290", Allocation)],
)
def test_a_plain_run_takes_a_whole_job_unless_it_is_one_of_its_steps(
    monkeypatch, nodes, step, kind
):
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", nodes)
    monkeypatch.setenv("SLURM_STEP_ID", step)
    assert default_cluster() == kind()
