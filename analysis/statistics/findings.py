"""What is said of a claim once it is judged. A driver reads these without any large library."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "too few trials"


@dataclass(frozen=True)
class Finding:
    """A claim's verdict on one store. ``recorded`` is the docs' verdict, if they record one."""

    name: str
    statement: str
    test: str
    verdict: Verdict
    recorded: Verdict | None
    evidence: list[str]

    @property
    def contradicts_record(self) -> bool:
        return {self.verdict, self.recorded} == {Verdict.HOLDS, Verdict.FAILS}
