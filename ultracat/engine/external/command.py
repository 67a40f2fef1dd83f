"""Runs a user's command on the ids of a round, and reads the scores that it prints."""

import asyncio
import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from ultracat.benchmarks.job import Job
from ultracat.engine.external.evaluator import CrashError, Report, UnreportedError, checked_score
from ultracat.errors import RequestError, UserError
from ultracat.text.secrets import hidden, secrets_in, without_keys

_POLL_SECONDS = 0.02
# After each signal, a command has this long to stop its containers and print its last scores.
_SECONDS_TO_STOP = 5


class Command:
    """A line for the shell. It may hold keys, so a run folder records only its digest."""

    def __init__(self, line: str) -> None:
        self._line = line
        # Keys are found by their names only. By their shapes, a changed model could pass for a changed key.
        self._secrets = secrets_in(re.sub(r"(--[\w-]+)\s+(?!-)", r"\1=", line))
        self.digest = hashlib.sha256(hidden(line, self._secrets).strip().encode(errors="replace")).hexdigest()[:16]

    def redact(self, text: str) -> str:
        return without_keys(text, self._secrets)

    async def __call__(self, job: Job, ids: list[str], report: Report) -> list[str]:
        if broken := [one for one in ids if "\n" in one or "\r" in one]:
            raise UserError(f"{job.name}: the id {broken[0]!r} has a line break, so no command can be given it")
        scores = _Scores(job, ids, report)
        process = _Process(self._line, job.name, ids, scores.read)
        try:
            # A server that the command has left running may hold its output open.
            while process.status is None or (scores.missing and not process.silent):
                await asyncio.sleep(0 if process.read() else _POLL_SECONDS)
            while process.read():
                await asyncio.sleep(0)
        except BaseException:
            process.stop()
            raise
        finally:
            process.close()
        warnings = []
        ending = f"the command ended with status {process.status}"
        if scores.strays:
            warnings.append(f"the command scored '{scores.strays[0]:.80}', which is no id of {job.name}")
        if process.status and not scores.missing:
            warnings.append(f"{ending} after it had reported on all items of a round")
        if len(scores.missing) == len(ids):
            warnings.append('the command printed no score. Each id needs a line on stdout: {"id": "ID", "score": 1}')
        elif scores.missing:
            warnings.append(
                'an unsolved task must be printed too, as {"id": "ID", "score": 0}. A task without a line is an error '
                "that may hide a failure, so there is no score, and only an interval that allows for both"
            )
        for item in list(scores.missing):
            kind = CrashError if process.status else UnreportedError
            report(item, kind(f"{ending}, and printed no score for it"))
        return warnings


class _Scores:
    """Picks a round's scores out of the command's output. Other lines go on to stderr."""

    def __init__(self, job: Job, ids: list[str], report: Report) -> None:
        self.missing = dict.fromkeys(ids)
        self.strays: list[str] = []
        self._known = job.items.positions
        self._given: dict[str, float] = {}
        self._report = report

    def read(self, line: str) -> None:
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not (isinstance(row, dict) and row.keys() >= {"id", "score"}):
            print(line, file=sys.stderr)
            return
        item, score = str(row["id"]), checked_score(row["score"])
        if item in self.missing:
            del self.missing[item]
            if isinstance(score, float):
                self._given[item] = score
            self._report(item, score)
        elif item in self._given and score != self._given[item]:
            del self._given[item]
            self._report(item, RequestError("the command printed two different scores for it"))
        elif item not in self._known:
            self.strays.append(item)


class _Process:
    """A shell in a process group of its own, whose lines of output go to `take`."""

    def __init__(self, line: str, benchmark: str, ids: list[str], take: Callable[[str], None]) -> None:
        # This is true once every process has closed the output.
        self.silent = False
        self._take = take
        self._rest = b""
        self._output, writer = os.pipe()
        os.set_blocking(self._output, False)
        # Unlike a pipe, a file neither fills up nor breaks if the command does not read it.
        with tempfile.TemporaryFile() as given, os.fdopen(writer, "wb") as output:
            given.write("".join(f"{one}\n" for one in ids).encode())
            given.seek(0)
            # Python would hold back the scores of a script until it ends.
            variables = {"PYTHONUNBUFFERED": "1", **os.environ, "ULTRACAT_BENCHMARK": benchmark}
            self._shell = subprocess.Popen(
                line, shell=True, stdin=given, stdout=output, env=variables, start_new_session=True
            )

    @property
    def status(self) -> int | None:
        return self._shell.poll()

    def read(self) -> bool:
        """Hands on the lines that have come, and says whether there was any output."""
        try:
            chunk = os.read(self._output, 2**20)
        except BlockingIOError:
            return False
        *lines, self._rest = re.split(rb"[\r\n]", self._rest + chunk)
        if not chunk:
            self.silent, lines, self._rest = True, [self._rest], b""
        for line in filter(None, lines):
            self._take(line.decode("utf-8-sig", errors="replace"))
        return bool(chunk)

    def stop(self) -> None:
        """Ends the whole group, gently at first. Scores that it still prints are kept."""
        try:
            for number in (signal.SIGINT, signal.SIGTERM):
                self._signal(number)
                deadline = time.monotonic() + _SECONDS_TO_STOP
                while (self.status is None or not self.silent) and time.monotonic() < deadline:
                    if not self.read():
                        time.sleep(_POLL_SECONDS)
        finally:
            self._signal(signal.SIGKILL)
            self._shell.wait()

    def close(self) -> None:
        os.close(self._output)

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._shell.pid, number)
