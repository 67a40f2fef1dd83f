"""gunicorn's master: it holds the port, hands out the GPU slots, and decides when to give up."""

import contextlib
import itertools
import logging
import multiprocessing
import os
import resource
import signal
import socket
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from ultracat.engine.building import build_backend
from ultracat.errors import UserError, missing_extra
from ultracat.serve.board import Board
from ultracat.serve.config import KEY_VARIABLE, ServeConfig, api_key, is_loopback
from ultracat.serve.processes import living_groups
from ultracat.serve.slots import Slot, plan_slots, visible_gpus
from ultracat.serve.worker import THREADS, ModelWorker, Post

log = logging.getLogger("ultracat")

_MOST_DEATHS_IN_LOADING = 3
_FROZEN_SECONDS = 120


def serve(config: ServeConfig, on_ready: Callable[[str], None], parent: int | None = None) -> None:
    """Run until a signal stops it, or the process `parent` ends."""
    if not is_loopback(config.host) and not api_key():
        raise UserError(f"other machines can reach {config.host}, so set {KEY_VARIABLE} to a key for the clients")
    # In a process of its own: a plugin or Ray may import what must not be there when workers fork.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as apart:
        slots, replicas, gpus = apart.submit(_plan, config).result()
    listener = _listen(config)
    host = f"[{config.host}]" if ":" in config.host else config.host
    url = f"http://{host}:{listener.getsockname()[1]}"
    with contextlib.suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    places = "Ray" if config.ray else " and ".join(f"GPU {','.join(slot)}" for slot in slots if slot) or "this machine"
    log.info("Loading %d × %s on %s, for %s", replicas, config.model.name, places, url)
    with tempfile.TemporaryDirectory(prefix="ultracat-") as folder:
        boards = (Board(Path(folder), number, len(slots), replicas) for number in itertools.count())
        master = Master(_Settings(config, listener.detach(), len(slots)), slots, gpus, boards.__next__, parent)
        master.on_ready = lambda: on_ready(url)
        try:
            master.run()
        except SystemExit as stop:
            if stop.code:
                raise
        master.wait_for_engines()
    if master.failure:
        raise UserError(master.failure)


def _plan(config: ServeConfig) -> tuple[list[Slot], int, int]:
    """The workers' slots, the number of replicas, and under Ray the GPUs of each."""
    most_gpus = build_backend(config.model).most_gpus
    if not config.ray:
        slots = plan_slots(config, most_gpus, visible_gpus())
        return slots, len(slots), 0
    try:
        from ultracat.serve.cluster import plan_replicas
    except ModuleNotFoundError as error:
        raise missing_extra("--ray", error, "ray") from None
    return [()], *plan_replicas(config, most_gpus)


def _listen(config: ServeConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family, backlog=4096)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise UserError(f"cannot listen on {config.host}, port {config.port}: {cause}") from None


class _Settings(BaseApplication):  # type: ignore[misc]
    def __init__(self, config: ServeConfig, listener: int, workers: int) -> None:
        self.config = config
        self._values = {
            "bind": f"fd://{listener}",
            "workers": workers,
            "worker_class": ModelWorker,
            "threads": THREADS,
            "worker_connections": 4 * THREADS,
            # Longer than clients keep a connection, so that it is not closed under a request.
            "keepalive": 75,
            "timeout": _FROZEN_SECONDS,
            "graceful_timeout": config.drain_seconds,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._values.items():
            self.cfg.set(name, value)


class Master(Arbiter):  # type: ignore[misc]
    def __init__(
        self, settings: _Settings, slots: list[Slot], gpus: int, new_board: Callable[[], Board], parent: int | None
    ) -> None:
        self.failure: str | None = None
        self.on_ready: Callable[[], None] = lambda: None
        self._slots = slots
        self._gpus = gpus
        self._new_board = new_board
        self._parent = parent
        self._announced: Board | None = None
        # The process groups that have had each slot, and may not be gone yet.
        self._groups: dict[int, set[int]] = defaultdict(set)
        self._deaths: Counter[int] = Counter()
        super().__init__(settings)

    def setup(self, app: _Settings) -> None:
        """At the start and on each reload."""
        app.cfg.set("pre_fork", lambda _, worker: self._assign(worker))
        app.cfg.set("child_exit", lambda _, worker: self._bury(worker))
        super().setup(app)
        self._board = self._new_board()

    def spawn_worker(self) -> int:
        pid: int = super().spawn_worker()
        self._groups[self.WORKERS[pid].post.number].add(pid)
        return pid

    def manage_workers(self) -> None:
        if self.failure or self._parent not in (None, os.getppid()):
            self.stop(graceful=False)
            raise StopIteration
        super().manage_workers()
        if self._announced is not self._board and self._board.starts.all():
            self._announced = self._board
            self.on_ready()

    def wait_for_signals(self, timeout: float = 1.0) -> Any:
        return super().wait_for_signals(timeout if self._announced is self._board else 0.05)

    def murder_workers(self) -> None:
        # Loading can hold the interpreter for any length of time.
        for worker in self.WORKERS.values():
            if not worker.post.board.loaded[worker.post.number]:
                worker.tmp.notify()
        super().murder_workers()

    def handle_ttin(self) -> None:
        log.warning("Ignored a signal: workers are tied to their GPUs, so to change them start the service again.")

    handle_ttou = handle_usr2 = handle_ttin

    def wait_for_engines(self) -> None:
        """So that the GPUs are free when the command ends."""
        deadline = time.monotonic() + 60
        while living_groups(set().union(*self._groups.values())) and time.monotonic() < deadline:
            time.sleep(0.05)

    def _assign(self, worker: ModelWorker) -> None:
        taken = {other.post.number for other in self.WORKERS.values() if other.post.board is self._board}
        number = min(set(range(len(self._slots))) - taken)
        self._groups[number] = living_groups(self._groups[number])
        predecessors = frozenset(self._groups[number])
        worker.post = Post(self.app.config, self._board, number, self._slots[number], self._gpus, predecessors)

    def _bury(self, worker: ModelWorker) -> None:
        board, number = worker.post.board, worker.post.number
        # In case its guard was killed with it.
        with contextlib.suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)
        self.failure = self.failure or board.failure()
        if board is self._board and self.LISTENERS:
            self._deaths[number] = 0 if board.loaded[number] else self._deaths[number] + 1
            if self._deaths[number] >= _MOST_DEATHS_IN_LOADING:
                self.failure = self.failure or (
                    f"a worker died {_MOST_DEATHS_IN_LOADING} times while loading {self.app.config.model.name}. "
                    "The lines above give the signal; SIGKILL usually means too little memory."
                )
        board.clear(number)
