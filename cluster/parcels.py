"""Work on its way to the children. Its large arrays travel beside its pickle, uncopied."""

import pickle
from collections.abc import Sequence
from typing import Any

PIECE = 2**20  # bytes in one message to a child, and in the smallest array that travels apart

Buffers = Sequence[Any]  # each a run of bytes


def packed(work: Any) -> tuple[bytes, Buffers]:
    """The pickle, and views of the large arrays, which must not change while it is in use."""
    buffers = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if len(view := buffer.raw()) >= PIECE:
            buffers.append(view)
        return len(view) < PIECE

    return pickle.dumps(work, 5, buffer_callback=stays_inside), buffers


def send_buffer(channel: Any, buffer: Any) -> None:
    """Its size as a message, and then its pieces for `received_buffer`."""
    view = memoryview(buffer)
    channel.send(len(view))
    for start in range(0, len(view), PIECE):
        channel.send_bytes(view[start : start + PIECE])


def received_buffer(channel: Any, size: int) -> bytearray:
    buffer = bytearray(size)
    for start in range(0, size, PIECE):
        channel.recv_bytes_into(buffer, start)
    return buffer
