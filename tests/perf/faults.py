"""Kills, full disks, damaged files and bad servers, against the real command line. Prints what it counted.

    python tests/perf/faults.py [PART...] [--kills 200] [--seed 0]

Every disturbed run is resumed, and must end with an undisturbed run's items and result. Linux only.
"""

import argparse
import contextlib
import itertools
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import bad_replies
from disturbances import (
    CACHE_DAMAGE,
    DAMAGE,
    Folder,
    Model,
    kill_and_resume,
    kinds_of_run,
    undisturbed,
    wait_for,
    write_bank,
)
from fake_server import FakeServer
from ultracat import GenerationRequest, Reply
from ultracat.store.cache import ResponseCache

IN_NAMESPACE = "ULTRACAT_FAULTS_IN_NAMESPACE"
MEMORY_CAP = 2**30


class Trial:
    def __init__(self, server, options):
        self.model, self.kinds = Model(server), kinds_of_run(server.url)
        self.options, self.draw = options, random.Random(options.seed)
        self._references = {}

    def reference(self, kind):
        if kind not in self._references:
            self._references[kind] = undisturbed(self.model, self.kinds[kind])
        return self._references[kind]

    def folder(self, kind, **places):
        reference = self.reference(kind)
        return Folder(self.model, reference.arguments, **places), reference


def kills(trial):
    write_bank()
    landed, folders, draw = Counter(), 0, trial.draw
    for kind in itertools.cycle(trial.kinds):
        if (left := trial.options.kills - landed.total()) <= 0:
            break
        moments = [*draw.choices(["start", "opening", "middle"], [1, 1, 4], k=5), draw.choice(["last item", "end"])]
        landed += kill_and_resume(trial.reference(kind), moments[:left], draw)
        folders += 1
    yield f"{landed.total()} kills in {folders} folders, of {min(folders, len(trial.kinds))} kinds of run"
    yield from (f"  {count:3} {where}" for where, count in landed.most_common())


@contextlib.contextmanager
def small_disk(kibibytes):
    """Gives its folder, and a function that makes room."""
    path = Path(tempfile.mkdtemp(dir=".")).resolve()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={kibibytes}k", "none", path], check=True)
    try:
        yield path, lambda: subprocess.run(["mount", "-t", "tmpfs", "-o", "remount,size=64m", "none", path], check=True)
    finally:
        subprocess.run(["umount", path], check=True)


def disks(trial):
    if IN_NAMESPACE not in os.environ:
        for size in (100, 5000, 50_000):
            folder, reference = trial.folder("fixed")
            ended = folder.attempt(limits={resource.RLIMIT_FSIZE: size})
            folder.finish_like(reference)
            yield f"files of at most {size} bytes, as no tmpfs can be mounted: {_told(ended)}"
        return
    for kind in ("fixed", "adaptive, samples, judge"):
        pages = sum(-(-file.stat().st_size // 4096) for file in trial.reference(kind).path.iterdir())
        for size in (1, 2, 3, trial.draw.randrange(4, pages - 2), pages - 2, pages - 1):
            with small_disk(4 * size) as (path, make_room):
                folder, reference = trial.folder(kind, path=path)
                ended, kept = folder.attempt(), len(folder.lines)
                make_room()
                folder.finish_like(reference)
            yield f"run folder ({kind}) on {4 * size} KiB: {kept} items, {_told(ended)}"
    for size in (4, 16):
        with small_disk(size) as (path, _):
            folder, reference = trial.folder("fixed suite, shared cache", cache=path)
            yield f"cache on {size} KiB: {_told(folder.finish_like(reference))}"
        with small_disk(size) as (path, make_room):
            folder, reference = trial.folder("fixed")
            folder.environment["TMPDIR"] = str(path)
            ended = folder.attempt()
            make_room()
            folder.finish_like(reference)
            yield f"temporary folder on {size} KiB: {_told(ended)}"


def records(trial):
    for (name, damage), kind in itertools.product(DAMAGE.items(), ("fixed, no cache", "adaptive suite")):
        folder, reference = trial.folder(kind)
        shutil.copytree(reference.path, folder.path)
        folder.remember()
        items = folder.path / "items.jsonl"
        items.write_bytes(damage(items.read_bytes(), trial.draw))
        folder.expect_only(set(items.read_bytes().split(b"\n")))
        lost = len(reference.lines) - len(folder.lines)
        folder.finish_like(reference)
        yield f"items.jsonl ({kind}), {name}: {lost} records destroyed, {folder.requests} requests"


def caches(trial):
    kind = "fixed suite, shared cache"
    for (name, damage), suffix in itertools.product(CACHE_DAMAGE.items(), ("log", "index")):
        reference = trial.reference(kind)
        cache = shutil.copytree(reference.cache, Path(tempfile.mkdtemp(dir="."), "cache"))
        [file] = cache.glob(f"*.{suffix}")
        file.write_bytes(damage(file.read_bytes(), trial.draw))
        requests = []
        for _ in range(2):
            folder, _ = trial.folder(kind, cache=cache)
            requests.append(wait_for(folder.start()).printed["requests"])
            assert folder.outcome() == reference.outcome()
        assert requests[1] == 0, "the cache did not recover"
        yield f"the cache's {suffix}, {name}: {requests[0]} of {reference.requests} replies asked again, then none"


def sharing(trial):
    kind = "fixed suite, shared cache"
    for _ in range(3):
        cache = tempfile.mkdtemp(dir=".")
        folders = [trial.folder(kind, cache=cache)[0] for _ in range(4)]
        endings = [wait_for(process) for process in [folder.start() for folder in folders[:3]]]
        endings.append(wait_for(folders[3].start()))
        assert all(folder.outcome() == trial.reference(kind).outcome() for folder in folders)
        assert endings[3].printed["requests"] == 0
        yield f"three runs at once on one cache, then a fourth: {[one.printed['requests'] for one in endings]} requests"
        folder, reference = trial.folder(kind)
        endings = [wait_for(process) for process in [folder.start() for _ in range(3)]]
        folder.check(cut=False)
        refused = [one for one in endings if one.status]
        assert all("another run is using" in one.said for one in refused)
        assert (folder.outcome(), folder.requests) == (reference.outcome(), reference.requests)
        yield f"three runs at once on one folder: {len(refused)} refused, and no request sent twice"


def servers(trial):
    faults = {name: [handler] for name, handler in (bad_replies.STALLS | bad_replies.PASSING).items()}
    mixed = [(kind, "all of these", [*itertools.chain(*faults.values())]) for kind in ("adaptive suite", "judge")]
    for kind, name, handlers in [*(("fixed", *fault) for fault in faults.items()), *mixed]:
        folder, reference = trial.folder(kind)
        served = []

        def fault(handlers=handlers, served=served):
            served.append(trial.draw.choice(handlers) if trial.draw.random() < 0.3 else None)
            return served[-1]

        trial.model.fault = fault
        folder.arguments += ["--set", "model.timeout=1", *["--set", "judge.timeout=1"] * (kind == "judge")]
        # With the default of 9 retries, one item in 170,000 is unlucky every time, and this loop asks 9,000.
        folder.arguments += ["--set", "retries=20"]
        folder.finish_like(reference)
        trial.model.fault = lambda: None
        yield f"{kind}, {name}: {len(served) - served.count(None)} of {len(served)} requests failed, no item did"


def floods(trial):
    for name, handler in bad_replies.TOO_LARGE.items():
        folder, reference = trial.folder("fixed")
        trial.model.fault = lambda handler=handler: handler
        ended = folder.attempt("--concurrency", "64", limits={resource.RLIMIT_AS: MEMORY_CAP})
        trial.model.fault = lambda: None
        assert ended.status == 2 and "64 MiB" in ended.said, ended.said
        folder.finish_like(reference)
        used = f"{ended.mebibytes:.0f} MiB, {ended.cpu_seconds:.1f} s of CPU"
        yield f"{name}, 64 in flight, 1 GiB allowed: {used}, {_told(ended)}"


def growth(trial):
    cache, reply, done = ResponseCache(Path("growth"), "model"), Reply("She has 9 * 2 = 18 left. " * 4), 0
    for size in (10_000, 100_000, 1_000_000):
        keys = [cache.key(GenerationRequest(str(number), 1)) for number in range(done, size)]
        started = time.process_time()
        for key in keys:
            assert cache.get(key) is None
            cache.put(key, reply)
        yield f"up to {size:,} entries: {(time.process_time() - started) / len(keys) * 1e6:.1f} µs for a miss and a put"
        done = size
    cache.close()
    started = time.process_time()
    with contextlib.closing(ResponseCache(Path("growth"), "model")) as cache:
        opened = time.process_time()
        assert all(cache.get(key) == reply for key in keys[-50_000:])
    yield f"opening it: {opened - started:.2f} s; a hit: {(time.process_time() - opened) / 50_000 * 1e6:.1f} µs"


def _told(ended):
    lines = [line for line in ended.said.splitlines() if line.startswith(("Error", "Going on"))]
    return f"exit {ended.status}" + "".join(f" ({line})" for line in lines[-1:])


def enter_namespace():
    """Start again with mounts of our own, where the system allows it."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if IN_NAMESPACE in os.environ or not shutil.which("unshare"):
        return
    if subprocess.run([*unshare, "true"], capture_output=True).returncode == 0:
        os.execvpe("unshare", [*unshare, sys.executable, *sys.argv], {**os.environ, IN_NAMESPACE: "1"})


PARTS = {part.__name__: part for part in (kills, disks, records, caches, sharing, servers, floods, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    enter_namespace()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), FakeServer() as server:
        trial = Trial(server, options)
        for name in options.parts or PARTS:
            print(name, flush=True)
            for line in PARTS[name](trial):
                print(f"  {line}", flush=True)
    print("Every run ended with the undisturbed run's items and result.")
