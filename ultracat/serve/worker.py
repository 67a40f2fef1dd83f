"""A gunicorn worker: a replica on one thread, the dispatcher on another, and Flask on the rest."""

import asyncio
import contextlib
import logging
import os
import signal
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NoReturn

from gunicorn.workers.gthread import ThreadWorker

from ultracat.errors import UserError
from ultracat.serve.app import create_app
from ultracat.serve.board import Board
from ultracat.serve.config import ServeConfig
from ultracat.serve.dispatch import Connect, Dispatcher
from ultracat.serve.links import Link, SocketHost, SocketLink
from ultracat.serve.processes import lead_own_group, living_groups
from ultracat.serve.replica import Replica
from ultracat.serve.slots import Slot, enter_slot

log = logging.getLogger("ultracat")

# A call holds a thread until its last reply. The spare ones keep /health and the 429s quick.
THREADS = 1024
_SPARE_THREADS = 32
_SECONDS_TO_CLOSE = 5


@dataclass(frozen=True)
class Post:
    """What the master hands a worker."""

    config: ServeConfig
    board: Board
    number: int
    slot: Slot
    # Of each Ray actor.
    gpus: int
    # The slot's earlier workers, whose processes may still hold its GPUs.
    predecessors: frozenset[int]


class ModelWorker(ThreadWorker):  # type: ignore[misc]
    post: Post
    _host: SocketHost | None = None

    def init_process(self) -> None:
        try:
            # Until gunicorn sets this worker's handlers, the master's would swallow these.
            for stop in (signal.SIGTERM, signal.SIGQUIT):
                signal.signal(stop, lambda *_: os._exit(0))
            lead_own_group()
            if not self.post.config.ray:
                enter_slot(self.post.slot, self.post.board.replicas)
            super().init_process()
            self._close(self.post.config.drain_seconds, drain=True)
        except UserError as error:
            self._fail(str(error))
        except Exception as error:
            self._fail(f"a worker failed with {type(error).__name__}: {error}")
        finally:
            # Unwinding further would run the master's clean-up in this process.
            os._exit(0)

    def load_wsgi(self) -> None:
        post = self.post
        self._front_loop, self._model_loop = _loop("dispatcher"), _loop("replica")
        calls = THREADS - _SPARE_THREADS
        self._dispatcher = Dispatcher(post.board, post.number, post.config.max_queue, calls, self._front_loop)
        self.wsgi = create_app(post.config, self._dispatcher)
        self._tasks: list[Future[None]] = []
        connect: Connect = self._link_to_worker
        if post.config.ray:
            from ultracat.serve.cluster import Cluster

            self._cluster = Cluster(post.config, post.gpus)
            # Ray may have put its own handlers in place of gunicorn's.
            self.init_signals()
            post.board.loaded[post.number] = 1
            connect = self._link_to_actor
        else:
            self._spawn(self._load(), self._model_loop)
        for replica in range(post.board.replicas):
            self._spawn(self._dispatcher.keep_linked(replica, connect, self._fail), self._front_loop)

    def set_accept_enabled(self, enabled: bool) -> None:
        super().set_accept_enabled(enabled)
        if not self.alive or self.ppid != os.getppid():
            self._dispatcher.stop_waiting()

    def handle_quit(self, *_: Any) -> NoReturn:
        # An engine that is merely killed leaves its shared memory behind.
        self._close(_SECONDS_TO_CLOSE, drain=False)
        os._exit(0)

    async def _load(self) -> None:
        post = self.post
        while living_groups(post.predecessors):
            await asyncio.sleep(0.1)
        replica = Replica(post.config.model)
        host = SocketHost(replica, await replica.start(len(post.slot)))
        await host.listen(post.board.socket(post.number))
        self._host = host
        post.board.loaded[post.number] = 1
        post.board.starts[post.number] += 1

    async def _link_to_worker(self, replica: int) -> Link:
        return await SocketLink.to(self.post.board.socket(replica))

    async def _link_to_actor(self, replica: int) -> Link:
        link = await self._cluster.link(replica)
        self.post.board.starts[replica] += 1
        return link

    def _close(self, seconds: float, drain: bool) -> None:
        """`drain`: first finish the requests that other workers have on this one's model."""
        if self._host is not None:
            with contextlib.suppress(Exception):
                asyncio.run_coroutine_threadsafe(self._host.close(drain), self._model_loop).result(seconds)

    def _spawn(self, work: Coroutine[Any, Any, None], loop: asyncio.AbstractEventLoop) -> None:
        async def or_fail() -> None:
            try:
                await work
            except (Exception, SystemExit) as error:
                self._fail(str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}")

        self._tasks.append(asyncio.run_coroutine_threadsafe(or_fail(), loop))

    def _fail(self, reason: str) -> NoReturn:
        self.post.board.report_failure(reason)
        os._exit(0)


def _loop(name: str) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=name, daemon=True).start()
    return loop
