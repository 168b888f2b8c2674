"""The answer of a verification: same, or different and why."""

from dataclasses import dataclass, field


@dataclass
class Verification:
    """What `verify` found. It is true if everything checked is the same, and prints as a report.

    Attributes
    ----------
    compared
        The number of trials compared.
    damage, changed_stream, changed_results
        Each kind of finding, in words.
    unchecked, notes
        What could not be checked, and what may explain a difference.
    """

    compared: int = 0
    damage: list[str] = field(default_factory=list)
    changed_stream: list[str] = field(default_factory=list)
    changed_results: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """``"same"``, ``"nothing compared"``, or the kinds of finding."""
        kinds = {
            "damaged store": self.damage,
            "changed random stream": self.changed_stream,
            "changed results": self.changed_results,
        }
        return ", ".join(kind for kind, found in kinds.items() if found) or (
            "same" if self.compared else "nothing compared"
        )

    def __bool__(self) -> bool:
        return self.verdict == "same"

    def __str__(self) -> str:
        lines = (
            *self.damage,
            *self.changed_stream,
            *self.changed_results,
            *self.unchecked,
            *self.notes,
        )
        return "\n  ".join([f"{self.verdict}: {self.compared:,} trials compared", *lines])
