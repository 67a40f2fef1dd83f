"""Ends the streams of a server that keeps them alive and answers none."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from ultracat import TransientError

# A model may reason for long behind its pings, so they keep a request open for this many times the timeout.
_PATIENCE_WITH_PINGS = 10


class StallGuard:
    """While any reply of a server grows, its other requests may just be queued, and so they all get more time."""

    def __init__(self, timeout: float) -> None:
        self._patience = _PATIENCE_WITH_PINGS * timeout
        self._last_progress = 0.0

    def note_progress(self) -> None:
        self._last_progress = time.monotonic()

    @contextlib.asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            if (left := self._last_progress + self._patience - time.monotonic()) > 0:
                timer = loop.call_later(left, check)
            else:
                limit.reschedule(loop.time())

        timer = loop.call_later(self._patience, check)
        try:
            async with asyncio.timeout(None) as limit:
                yield
        except TimeoutError:
            raise TransientError("no reply in time (see model.timeout)") from None
        finally:
            timer.cancel()
