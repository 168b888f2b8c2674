"""Memory that a worker shares with all its children, in which each has a slot."""

import mmap

SLOTS, SLOT_BYTES = 4096, 512
BOARD_BYTES = SLOTS * SLOT_BYTES
# A slot's numbers: the item in hand, the child's process number, and its exit status.
ITEM, PID, STATUS = range(3)
NUMBER_BYTES = 24
UNKNOWN = 2**40  # No exit status has this value.


class Slot:
    """Assigning to one of the ``numbers`` is a single store. ``note`` says where a crash was."""

    def __init__(self, board: mmap.mmap, index: int) -> None:
        memory = memoryview(board)[index * SLOT_BYTES : (index + 1) * SLOT_BYTES]
        self.index, self.numbers = index, memory[:NUMBER_BYTES].cast("q")
        self.note = memory[NUMBER_BYTES:]

    def clear(self) -> None:
        self.numbers[ITEM], self.numbers[PID], self.numbers[STATUS] = -1, 0, UNKNOWN
        self.write(b"")

    def write(self, text: bytes) -> None:
        self.note[:] = text[: len(self.note)].ljust(len(self.note))


def map_board(file: int) -> mmap.mmap:
    return mmap.mmap(file, BOARD_BYTES)
