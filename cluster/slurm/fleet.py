"""Watching the workers' jobs, and replacing those that end.

dask-jobqueue neither replaces a job that ends nor reports one that is refused.

squeue's manual asks for as few calls as possible. The scheduler tells us of each worker that comes
or goes, so the queue is read only while some job has no worker, and soon only once a minute.
"""

import re
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic

from .commands import PAUSES, CommandError, patiently
from .queue import HOPELESS, Job, Queue, never_scheduled

SUBMISSIONS = 20  # in one round, and there is about one round a second
SHORTEST_PAUSE, LONGEST_PAUSE = 5, 60  # seconds between two looks at the queue
PATIENCE = 4  # looks that may find jobs that never joined, with no new worker in between
# For how many seconds commands may fail with no job queued, before and after SLURM has taken a job.
FIRST_OUTAGE, LATER_OUTAGE = 120, 3600
ONE_JOB = "with --detach, one_job = true puts all workers into the driver's job"


class Fleet:
    """Keeps ``size`` worker jobs in the queue.

    ``notice`` is for the user. ``doom`` says why no worker can be expected, if that is so.
    """

    def __init__(self, queue: Queue, size: int, logs: Path) -> None:
        self.queue, self.size, self.logs = queue, size, logs
        self.notice = self.seen = ""
        self.verdict = self.refusal = ""  # why to give up: from the queue, and from sbatch
        self.jobs: set[str] = set()
        self.joined: set[str] = set()
        self.dropped: set[str] = set()  # given up, though perhaps still listed
        self.to_cancel: set[str] = set()
        self.reasons: set[str] = set()  # at the last look; a hopeless one must be seen twice
        self.cleared = self.taken = self.unsure = self.closed = False
        self.bad_looks = self.errors = 0
        self.began = self.answered = self.retry_at = monotonic()
        self.look_at = self.began + SHORTEST_PAUSE
        self.thread = ThreadPoolExecutor(1)  # A slow controller must not hold up the results.
        self.round: Future[None] | None = None

    @property
    def doom(self) -> str:
        return self.refusal or self.verdict

    def _drop(self, jobs: set[str], *, cancel: bool) -> None:
        self.jobs -= jobs
        self.dropped |= jobs
        if cancel:
            self.to_cancel |= jobs

    def _log(self, job: str) -> str | None:
        with suppress(OSError):
            return (self.logs / f"{job}.log").read_text(errors="replace").strip()
        return None

    def _failure(self, job: str, listed: Job | None) -> str:
        """Why a job that never had a worker is gone or stuck; "" if somebody cancelled it."""
        if listed:
            return f"job {job} could not start: SLURM's reason is {listed.reason}"
        log = self._log(job) or f"(no log appeared in {self.logs})"
        if "CANCELLED" in log and "TIME LIMIT" not in log:
            return ""
        tail = "\n".join(log.splitlines()[-8:])
        return (
            f"job {job} ended before its worker joined. Check python, prologue and "
            f"shared_directory in the cluster file. Its log ends:\n{tail}"
        )

    def _look(self) -> None:
        listed = self.queue.jobs()
        self.jobs |= listed.keys() - self.dropped  # An sbatch that timed out may have worked.
        self.dropped &= listed.keys()
        gone = self.jobs - listed.keys()
        stuck = {job for job in self.jobs - gone if listed[job].stuck}
        causes = {job: self._failure(job, listed.get(job)) for job in (gone | stuck) - self.joined}
        failed = sorted(job for job, cause in causes.items() if cause)
        self._drop(gone, cancel=False)
        self._drop(stuck, cancel=True)
        self.bad_looks += bool(failed)
        cause = causes[failed[-1]] if failed else ""
        # One job may have met a bad node. If the first ones all say why they failed, it is us.
        explained = sum(self._log(job) is not None for job in gone.intersection(failed))
        wrong = not self.joined and explained >= min(self.size, 2)
        reasons = [listed[job].reason for job in self.jobs if listed[job].waits]
        lasting = [why for why in reasons if why in self.reasons and HOPELESS.search(why)]
        if lasting and len(lasting) == len(self.jobs):
            self.verdict = never_scheduled(lasting[0])
        elif failed and len(reasons) == len(self.jobs) and (wrong or self.bad_looks >= PATIENCE):
            self.verdict = cause
        else:
            self.verdict = ""
        self.reasons, self.unsure = {*reasons}, False
        self.seen = "\n".join(filter(None, (cause, _waiting(reasons))))
        pause = min(max(monotonic() - self.began, SHORTEST_PAUSE), LONGEST_PAUSE)
        self.look_at = monotonic() + pause

    def _submit(self) -> None:
        room = self.size - len(self.jobs)
        if self.bad_looks > 1:  # Jobs keep failing: try one at a time.
            room = min(room, 1 - len(self.jobs - self.joined))
        for _ in range(min(room, SUBMISSIONS)):
            if not self.closed:
                self.jobs.add(self.queue.submit(self.logs, by_job=True))

    def _mend(self, workers: set[str]) -> None:
        if not self.cleared:
            self.queue.cancel()  # those of a driver that was killed
            self.cleared = True
        if self.unsure or (self.jobs - workers and monotonic() >= self.look_at):
            self._look()
        if self.to_cancel:
            self.queue.cancel(sorted(self.to_cancel))
            self.to_cancel = set()
        self._submit()

    def _back_off(self, error: CommandError) -> None:
        patience = LATER_OUTAGE if self.taken else FIRST_OUTAGE if error.passing else 0
        if not self.jobs and monotonic() - self.answered >= patience:
            self.refusal = str(error)
        self.retry_at = monotonic() + min(2**self.errors, LONGEST_PAUSE)
        self.errors += 1
        self.unsure |= error.passing and self.cleared
        self.notice = f"{error}; trying again" + _advice(str(error), always=not error.passing)

    def _round(self, workers: set[str]) -> None:
        if new := (workers & self.jobs) - self.joined:
            self.joined |= new
            self.bad_looks, self.verdict = 0, ""
        if self.jobs:
            self.taken, self.answered = True, monotonic()
        self._drop((self.jobs & self.joined) - workers, cancel=True)  # It may hang, or be requeued.
        if monotonic() < self.retry_at:
            return
        try:
            self._mend(workers)
        except CommandError as error:
            self._back_off(error)
        else:
            self.errors, self.answered, self.refusal = 0, monotonic(), ""
            if not self.jobs - workers:
                self.seen = ""
            self.notice = self.seen

    def tend(self, workers: list[str]) -> None:
        if self.round is None or self.round.done():
            if self.round is not None:
                self.round.result()
            self.round = self.thread.submit(self._round, set(workers))

    def close(self) -> None:
        self.closed = True
        self.thread.shutdown()
        if self.cleared:
            with suppress(CommandError):  # A worker without a scheduler ends by itself.
                patiently(self.queue.cancel, PAUSES[:3])


def _waiting(reasons: list[str]) -> str:
    counts = Counter(reason for reason in reasons if reason != "None")
    waits = ", ".join(f"{count} for {reason}" for reason, count in sorted(counts.items()))
    return f"jobs wait in the queue: {waits}{_advice(waits)}" if waits else ""


def _advice(trouble: str, always: bool = False) -> str:
    return f" ({ONE_JOB})" if always or re.search(r"Max(Submit)?Job", trouble) else ""
