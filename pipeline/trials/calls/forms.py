"""The form in which a method gets A: an array, or an operator."""

from typing import Any

from wl1lab.solvers import InputError

from ...problems.instances import Implicit, structure_of
from .drawn import Drawn
from .facts import Facts
from .needs import Abilities


class Form:
    """An operator goes to those that can take one, unless the first engine is the quicker.

    A program that is ``alone`` in its sweep checks a new matrix itself, in its first pass over it.
    """

    def __init__(self, abilities: Abilities, facts: Facts, alone: bool) -> None:
        self.abilities, self.takes_operator = abilities, not abilities.lacking("operators")
        self.own, self.by_block = bool(facts.method.own), facts.by_block
        self.takes_belief = "belief" in facts.varying
        self.alone = alone

    def matrix(self, drawn: Drawn) -> Any:
        instance = drawn.instance
        if self.own:
            return instance.operator if self.takes_operator else instance.A
        if not (plain := instance.is_plain):
            if objection := self.abilities.objection(structure_of(instance.x, instance.block)):
                raise InputError(objection)
            plain = not self.by_block and not structure_of(instance.x, 1)
        if not self.takes_operator or (instance.belief is not None and self.takes_belief):
            return drawn.matrix
        A = instance.matrix
        small = plain and not (isinstance(A, Implicit) and A.is_large(True))
        if small and self.alone and drawn.warmth is None:
            return instance.A
        return drawn.matrix if small else drawn.operator
