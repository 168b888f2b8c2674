"""Running SLURM's commands, and telling a passing failure from a refusal."""

import os
import re
import subprocess
from collections.abc import Callable, Collection
from time import sleep
from typing import TypeVar

from ..specs import ClusterError

T = TypeVar("T")

ANSWER_SECONDS = 40
PAUSES = 1, 2, 4, 8, 16  # seconds between the tries of a command that somebody waits for
# What a busy or restarting controller says, or one that has enough of this user's jobs for now.
PASSING = re.compile(
    r"timed out|unable to contact|temporarily|try again|zero bytes|connect(ion)? (failure|refused)"
    r"|communication|standby|slurmdbd|persistent connection|SubmitJob",
    re.IGNORECASE,
)
# These would filter what we list or cancel, or describe the job that we are in to a new one.
MISLEADING = re.compile(
    r"S(QUEUE|CANCEL|INFO)_|SLURM_(MEM_PER_|CPUS_PER_TASK|TRES_PER_TASK|CPU_BIND|STEP)"
)


class CommandError(ClusterError):
    """One of SLURM's commands failed. If it is ``passing``, it may well work later."""

    def __init__(self, message: str, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing


def slurm(*command: str, script: str = "", without: Collection[str] = ()) -> str:
    """Run one of SLURM's commands, ``without`` some environment variables."""
    name = command[0]
    hidden = {*without, *filter(MISLEADING.match, os.environ)}
    try:
        done = subprocess.run(
            command,
            input=os.fsencode(script),
            capture_output=True,
            timeout=ANSWER_SECONDS,
            env={key: value for key, value in os.environ.items() if key not in hidden},
        )
    except (FileNotFoundError, PermissionError):
        raise CommandError(f"{name} was not found; run this on a SLURM login node") from None
    except subprocess.TimeoutExpired:
        raise CommandError(f"{name} did not answer; is SLURM's controller up?", True) from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        passing = bool(PASSING.search(said))
        action = "rejected the job" if name == "sbatch" and not passing else "failed"
        raise CommandError(f"{name} {action}: {said}", passing)
    return done.stdout.decode(errors="replace")


def patiently(action: Callable[[], T], pauses: tuple[int, ...] = PAUSES) -> T:
    """Do something, and after a passing failure do it again."""
    for pause in pauses:
        try:
            return action()
        except CommandError as error:
            if not error.passing:
                raise
        sleep(pause)
    return action()
