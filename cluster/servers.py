"""Dask's scheduler and worker, made quiet and private.

Dask's settings and logging levels belong to the whole process, and so to the user's own code in it.
They are never changed, even briefly: each difference is made on our own objects.
"""

import logging
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

import distributed
from distributed.comm import inproc
from distributed.utils import LoopRunner, sync
from tornado.ioloop import IOLoop

from .specs import ClusterError

untyped: Any = distributed  # Much of Dask's interface has no annotations.

SILENCED = ("distributed", "bokeh")  # Their errors come back as ClusterError.
SLOWED = {"monitor": 10_000, "tick": 500}  # milliseconds between a server's looks at itself


def _quieten(server: Any) -> None:
    for name, period in SLOWED.items():
        server.periodic_callbacks[name].callback_time = period
    for name in ("profile", "profile-cycle"):
        server.periodic_callbacks.pop(name, None)


class _Private:
    """Dask always starts an HTTP server. Keep it on loopback, and stop it unless it is wanted."""

    def __init__(self, *arguments: Any, dashboard: bool = False, **options: Any) -> None:
        self.serves_pages = dashboard
        vars(IOLoop.current()).setdefault("profile", deque())  # or a thread would sample the loop
        options |= {"dashboard": dashboard, "dashboard_address": "127.0.0.1:0"}
        super().__init__(*arguments, **options)
        _quieten(self)

    def start_http_server(self: Any, routes: Any, *arguments: Any, **options: Any) -> None:
        server: Any = super()
        server.start_http_server(routes if self.serves_pages else [], *arguments, **options)
        if not self.serves_pages:
            self.http_server.stop()


class PrivateWorker(_Private, distributed.Worker):
    """Its threads only watch the children that do the work, so it has no memory to manage."""

    def __init__(self, scheduler: str, **options: Any) -> None:
        super().__init__(scheduler, memory_limit=0, **options)


class PrivateScheduler(_Private, distributed.Scheduler):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.extensions["amm"].stop()  # Results leave at once, so there are no copies to manage.


async def _thread() -> int:
    return threading.get_ident()


@cache
def _first_process() -> int:
    """The one in which Dask has a thread for good. A fork of it would wait for that forever."""
    return os.getpid()


@contextmanager
def silent_loop() -> Iterator[IOLoop]:
    """An event loop in a thread of its own, from which Dask's log messages are not shown."""
    if _first_process() != os.getpid():
        raise ClusterError(
            "this process is a fork of one that has run a sweep, and Dask does not work in it; "
            'start it with multiprocessing.get_context("spawn")'
        )
    with ExitStack() as stack:
        runner = LoopRunner()
        runner.start()
        stack.callback(runner.stop)
        thread = sync(runner.loop, _thread)

        def shown(record: logging.LogRecord) -> bool:
            return record.thread != thread or not record.name.startswith(SILENCED)

        for name in (*SILENCED, None):
            for handler in logging.getLogger(name).handlers:
                handler.addFilter(shown)
                stack.callback(handler.removeFilter, shown)
        yield runner.loop


@contextmanager
def own_scheduler(dashboard: bool, threads: int = 0, **options: Any) -> Iterator[tuple[Any, str]]:
    """A client of a scheduler in this process, and the address of its dashboard if it has one.

    With ``threads``, a worker runs beside it.
    """
    if dashboard and find_spec("bokeh") is None:
        raise ClusterError("the dashboard needs Bokeh; run: pip install bokeh")
    # In-process addresses are mere names. Dask would look for a route outwards, and warn offline.
    names: Any = inproc.global_manager
    names._ip = names._ip or "127.0.0.1"
    scheduler = {"cls": PrivateScheduler, "options": options | {"dashboard": dashboard}}
    workers = {"local": {"cls": PrivateWorker, "options": {"nthreads": threads}}} if threads else {}
    with (
        silent_loop() as loop,
        untyped.SpecCluster(
            workers, scheduler, loop=loop, security=options.get("security")
        ) as local,
        untyped.Client(local, set_as_default=False) as client,
    ):
        port = local.scheduler.http_server.port
        yield client, f"http://127.0.0.1:{port}/status" if dashboard else ""
