"""`ultracat serve` as a real process, for tests and timings."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import psutil

from support import COMMAND, ROOT

PLUGIN = {"PYTHONPATH": str(ROOT / "tests" / "paced")}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Served:
    def __init__(self, *flags, model=None, env=None, wait=True, command=COMMAND, **options):
        """By default the `paced` model. `options` are the back end's."""
        self.folder = Path(tempfile.mkdtemp(dir=".")).absolute()
        self.name = (model or f"paced:{self.folder}").partition(":")[2]
        flags += tuple(part for name, value in options.items() for part in ("--set", f"model.{name}={value}"))
        self._arguments = [*command, "serve", "--port", 0, "--model", model or f"paced:{self.folder}", *flags]
        self._env = {**os.environ, **PLUGIN, **(env or {})}
        self._wait = wait

    def __enter__(self):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(list(map(str, self._arguments)), stderr=log, stdout=log, env=self._env)
        try:
            awaited = r"ultracat:(http\S+)\n" if self._wait else r"for (http\S+)\n"
            until(lambda: re.search(awaited, self.log) or self.process.poll() is not None, 900)
            found = re.search(awaited, self.log)
            assert found, self.log
        except BaseException:
            self.__exit__()
            raise
        self.url = found[1].replace("0.0.0.0", "127.0.0.1")
        self.settings = {"model": f"ultracat:{self.url}", "progress": False}
        return self

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def loads(self):
        path = self.folder / "loads"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def leftovers(self):
        """The processes and shared memory of every copy of the model that has been loaded."""
        processes = [pid for load in self.loads for pid in (load["pid"], *load["engines"]) if alive(pid)]
        return processes + [load["memory"] for load in self.loads if Path(load["memory"]).exists()]

    @property
    def fronts(self):
        """The workers that hold the port."""
        port, found = int(self.url.rpartition(":")[2]), []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.Error):
                found += [child] * any(one.laddr.port == port for one in child.net_connections("tcp"))
        return found

    def call(self, route, body=None, **headers):
        """The status, and the reply as JSON where it is that."""
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        try:
            response = _DIRECT.open(urllib.request.Request(self.url + route, data, headers), timeout=120)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            self.headers, text = response.headers, response.read().decode()
        return response.status, json.loads(text) if self.headers["Content-Type"] == "application/json" else text

    def metric(self, name):
        return [float(value) for value in re.findall(rf"^ultracat_{name}\b.* (\S+)$", self.call("/metrics")[1], re.M)]
