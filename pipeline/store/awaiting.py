"""Many reads or writes of chunks in one thread.

Zarr passes each call to its event loop, and from there each step to a pool of threads. For chunks
of our size, those changes of thread cost more than the work.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class _OnTheSpot(ThreadPoolExecutor):
    """An event loop takes no other kind of executor. This one starts no thread."""

    def submit(self, function: Callable[..., Any], /, *given: Any, **named: Any) -> Future[Any]:
        done = Future[Any]()
        done.set_result(function(*given, **named))
        return done


async def _in_turn(operations: Iterable[Awaitable[Any]]) -> None:
    asyncio.get_running_loop().set_default_executor(_OnTheSpot())
    for operation in operations:
        await operation


def await_each(operations: Iterable[Awaitable[Any]]) -> None:
    with ThreadPoolExecutor(1) as thread:  # In a notebook, this one has an event loop already.
        thread.submit(asyncio.run, _in_turn(operations)).result()
