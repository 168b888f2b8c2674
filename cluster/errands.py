"""Calling functions in local children while the driver goes on, as to draw during the trials."""

import pickle
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from math import inf
from typing import Any

from .isolation import Pool
from .specs import ClusterError


class _Calls:
    spotless = True

    def prepare(self) -> None:
        pass

    def __call__(self, batch: Any, proceed: Callable[[int], bool]) -> tuple[Any, Exception | None]:
        function, *arguments = batch
        try:
            return function(*arguments), None
        except Exception as error:
            error.add_note(traceback.format_exc())
            return None, error


def call_in(pool: Pool, *call: Any) -> Any:
    """A function of ours and its arguments, called in a child."""
    outcome = pool.run("errands", pickle.dumps(_Calls()), call, inf, inf)
    if outcome.fault:
        raise ClusterError(f"a process failed in {call[0].__name__}: {outcome.fault.message}")
    value, error = outcome.result
    if error:
        raise error
    return value


@contextmanager
def errands(size: int, preload: tuple[str, ...]) -> Iterator[Callable[..., Future[Any]]]:
    """Something like an executor's ``submit``. Calls that are unfinished at the end are killed."""
    with ThreadPoolExecutor(size) as threads, closing(Pool(size, inf, preload)) as pool:
        yield lambda *call: threads.submit(call_in, pool, *call)
