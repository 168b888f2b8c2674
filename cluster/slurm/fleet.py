"""Watching the workers' jobs, and replacing those that end.

dask-jobqueue neither replaces a job that ends nor reports one that is refused.
"""

from collections import Counter
from pathlib import Path
from time import monotonic

from ..specs import ClusterError
from .queue import CommandError, queued, refuse_hopeless, submit

SUBMISSIONS = 20  # in one call of `tend`, so that results keep flowing while a large fleet starts
PATIENCE = 3  # jobs in a row that may end without ever joining, once some have joined


class Fleet:
    """Keeps ``size`` worker jobs in the queue."""

    def __init__(self, name: str, script: str, size: int, logs: Path) -> None:
        self.name, self.script, self.size, self.logs = name, script, size, logs
        self.jobs: set[str] = set()
        self.joined: set[str] = set()
        self.reasons: list[str] = []
        self.failures, self.notice = 0, ""
        self.began = self.due = monotonic()

    def _account_for(self, job: str, others_running: bool) -> None:
        self.jobs.discard(job)
        file = self.logs / f"{job}.log"
        log = file.read_text(errors="replace").strip() if file.exists() else ""
        cancelled = "CANCELLED" in log and "TIME LIMIT" not in log
        if job in self.joined or cancelled:
            return
        self.failures += 1
        alone = file.exists() and not self.joined and not others_running
        if alone or self.failures >= PATIENCE + self.size:
            tail = "\n".join(log.splitlines()[-8:]) or f"(no log appeared in {self.logs})"
            raise ClusterError(
                f"job {job} ended before its worker joined. Check python, prologue and "
                f"shared_directory in the cluster file. Its log ends:\n{tail}"
            )

    def _look(self) -> str:
        states = queued(self.name)
        running = any(state != "PENDING" for job, (state, _) in states.items() if job in self.jobs)
        for job in sorted(self.jobs - states.keys()):
            self._account_for(job, running)
        reasons = [why for state, why in states.values() if state == "PENDING" and why != "None"]
        refuse_hopeless([reason for reason in reasons if reason in self.reasons])  # Seen twice.
        self.reasons = reasons
        waits = ", ".join(f"{count} for {reason}" for reason, count in Counter(reasons).items())
        return f"jobs wait in the queue: {waits}" if waits else ""

    def tend(self, workers: list[str]) -> str:
        if set(workers) - self.joined:
            self.joined.update(workers)
            self.failures = 0
        if len(workers) >= self.size:
            return ""
        if monotonic() < self.due:
            return self.notice
        try:
            self.notice = self._look() if self.jobs else ""
            for _ in range(min(self.size - len(self.jobs), SUBMISSIONS)):
                self.jobs.add(submit(self.script, self.logs, by_job=True))
        except CommandError as error:
            if not self.jobs:
                raise
            self.notice = f"{error}; going on with {len(self.jobs)} jobs"
        # Spare the controller: ask less often as the sweep goes on.
        self.due = monotonic() + min(1 + (monotonic() - self.began) / 30, 15)
        return self.notice
