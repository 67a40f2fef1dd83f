"""Tells plugins and trackers what a run does. None of them can stop it or slow it down."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from ultracat.components.building import build
from ultracat.components.tracker import Tracker
from ultracat.data.results import Run, RunInfo
from ultracat.engine.config import RunConfig
from ultracat.registry import RUN_HOOKS, installed
from ultracat.text.secrets import safe_error

log = logging.getLogger("ultracat")
STARTED, ITEM_FINISHED, FINISHED = RUN_HOOKS
_WHEN = {STARTED: "at the start of the run", ITEM_FINISHED: "after an item", FINISHED: "at the end of the run"}
# A run that failed or was interrupted has no scores to send, so it does not keep the user waiting.
_SECONDS_AFTER_FAILURE = 3


class _Listener(threading.Thread):
    """Calls one plugin's hooks in order. As a daemon, it lets the process end even if a hook hangs."""

    def __init__(self, name: str, hooks: Mapping[str, Callable[..., object]]) -> None:
        super().__init__(name=name, daemon=True)
        self.hooks = hooks
        self.events: queue.SimpleQueue[tuple[str, dict[str, Any]]] = queue.SimpleQueue()
        # The first failure of each hook.
        self.failures: dict[str, str] = {}

    def run(self) -> None:
        hook = ""
        while hook != FINISHED:
            hook, arguments = self.events.get()
            try:
                if hook in self.hooks:
                    self.hooks[hook](**arguments)
            except BaseException as error:
                self.failures.setdefault(hook, f"{type(error).__name__}: {error}")


def open_trackers(config: RunConfig) -> dict[str, Tracker]:
    trackers = {choice.name: build("trackers", choice) for choice in config.track}
    for tracker in trackers.values():
        tracker.open()
    return trackers


class Listeners:
    def __init__(self, config: RunConfig, redact: Callable[[str], str]) -> None:
        self._timeout, self._redact = config.track_timeout, redact
        self._listeners = [_Listener(f"plugin {name}", hooks) for name, hooks in installed().run_hooks()]
        self._trackers = {f"tracker {name}": tracker for name, tracker in open_trackers(config).items()}
        for name, tracker in self._trackers.items():
            hooks = {hook: getattr(tracker, hook) for hook in RUN_HOOKS if hasattr(tracker, hook)}
            self._listeners.append(_Listener(name, hooks))
        self.of_items = [listener for listener in self._listeners if ITEM_FINISHED in listener.hooks]
        self._run: RunInfo | None = None

    def start(self, run: RunInfo) -> None:
        self._run = run
        for listener in self._listeners:
            listener.start()
            listener.events.put((STARTED, {"run": run}))

    def finish_item(self, benchmark: str, item_id: str, score: float | None) -> None:
        arguments = {"run": self._run, "benchmark": benchmark, "item_id": item_id, "score": score}
        for listener in self.of_items:
            listener.events.put((ITEM_FINISHED, arguments))

    def finish(self, outcome: Run | None) -> list[str]:
        """Waits for the listeners, and says which failed or are late, and where the scores went."""
        run, self._run = self._run, None
        if run is None:
            return []
        for listener in self._listeners:
            listener.events.put((FINISHED, {"run": run, "outcome": outcome}))
        seconds = self._timeout if outcome else min(self._timeout, _SECONDS_AFTER_FAILURE)
        deadline, notes = time.monotonic() + seconds, []
        for listener in self._listeners:
            listener.join(max(0, deadline - time.monotonic()))
            if listener.is_alive():
                notes.append(f"Warning: {listener.name} did not finish in {seconds:g} s (track_timeout).")
            elif outcome and FINISHED not in listener.failures and (tracker := self._trackers.get(listener.name)):
                with contextlib.suppress(Exception):
                    where = tracker.destination()
                    notes.append(f"The {listener.name} has the scores{f', in {where}' if where else ''}.")
            for hook, failure in listener.failures.copy().items():
                notes.append(f"Warning: {listener.name} failed {_WHEN[hook]}: {safe_error(self._redact(failure), ())}")
        return notes

    def close(self) -> None:
        """Tells the listeners of a run that ends without results."""
        for note in self.finish(None):
            log.warning("%s", note)
