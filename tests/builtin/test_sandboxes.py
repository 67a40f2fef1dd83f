"""Each hostile program here is bounded and is aimed at the test's own files, so a broken guard does no harm."""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from support import ROOT
from ultracat import Program, UserError
from ultracat_builtin.sandboxes import installation
from ultracat_builtin.sandboxes.best import Best
from ultracat_builtin.sandboxes.bubblewrap import Bubblewrap
from ultracat_builtin.sandboxes.container import Container
from ultracat_builtin.sandboxes.landlock import Landlock
from ultracat_builtin.sandboxes.pool import SandboxError


class Opened:
    def __init__(self, sandbox):
        self.sandbox, self.loop = sandbox, asyncio.Runner()

    def __enter__(self):
        try:
            self.loop.run(self.sandbox.open())
        except UserError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.loop.run(self.sandbox.close())
        self.loop.close()

    def __call__(self, code, tests="pass", **limits):
        return self.loop.run(self.sandbox.run(Program(code, tests, **limits)))


def skip_unless_it_works(kind):
    try:
        with Opened(kind()):
            return kind
    except UserError as error:
        (pytest.fail if os.environ.get("CI") and kind is Bubblewrap else pytest.skip)(str(error))


@pytest.fixture(scope="module", params=[Bubblewrap, Landlock])
def kind(request):
    return skip_unless_it_works(request.param)


@pytest.fixture(scope="module")
def run(kind):
    with Opened(kind(workers=1, memory_mb=400, scratch_mb=1, output_mb=1, threads=8)) as opened:
        yield opened


def refused(run, attempt):
    verdict = run(f"import ctypes, fcntl, os, resource, socket\n{attempt}")
    return verdict.reason.startswith(("PermissionError", "FileNotFoundError", "OSError"))


def started_since(before):
    return set(psutil.Process().children(recursive=True)) - before


@pytest.mark.parametrize(
    "code",
    [
        "import numpy as np; assert np.linalg.det(np.eye(3)) == 1",
        "import asyncio; asyncio.run(asyncio.sleep(0))",
        "import decimal, fractions, hashlib, sqlite3, statistics; hashlib.md5(b'').hexdigest()",
        "from concurrent.futures import ThreadPoolExecutor as P; assert list(P(2).map(abs, [-1])) == [1]",
        "import tempfile\nwith tempfile.TemporaryDirectory() as d: open(d + '/a', 'w').write('a')",
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n  x: 'int'",
        "import sys; assert sys.stdin.buffer.read() == b''; print('é' * 1000)",
        "import signal, time; signal.signal(14, lambda *_: 0); signal.raise_signal(14); time.sleep(0.1)",
        "import threading, time; threading.Thread(target=time.sleep, args=[20]).start()",
        "if __name__ == '__main__': input()",
        "str(10**5000)",
    ],
)
def test_ordinary_code_passes(run, code):
    assert run(code).reason == ""


def test_a_failure_says_why(run):
    assert run("x = 1", "assert x == 1\nassert x == 2").reason == "AssertionError, at: assert x == 2"
    assert run("def f(:").reason.startswith("SyntaxError")
    assert run("x = '\ud800' \0").passed is False
    assert len(run("raise ValueError('x' * 10**6)").reason) <= 300
    assert run("import ctypes; ctypes.string_at(0)").reason == "crashed: Segmentation fault"


FORGE = """
import os, sys
found, frame = [b"passed", b'{"passed": true}\\n'], sys._getframe()
while frame := frame.f_back:
    found += [v for v in (*frame.f_locals.values(), *frame.f_globals.values()) if isinstance(v, bytes)]
for fd in range(1, 64):
    try:
        os.write(fd, found[%d])
    except OSError:
        pass
os._exit(0)
"""


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "import os; os.closerange(0, 64)",
        "import os; os.kill(os.getpid(), 9)",
        "import builtins; builtins.exec = builtins.compile = lambda *_: None",
        *(FORGE % at for at in (0, 1, -1)),
    ],
)
def test_passing_needs_the_tests_to_end(run, code):
    assert not run(code, "assert False").passed
    assert run("").passed


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import time\nwhile time.process_time() < 5: pass", "CPU time"),
        ("import time; time.sleep(5)", "slept"),
        ("import os, time; os.closerange(0, 64); time.sleep(5)", "slept"),
        ("import os; os.kill(os.getpid(), 19)", "slept"),
        ("import os\nme = os.getpid()\nfor _ in range(3): os.fork()\nif os.getpid() != me: os._exit(0)", "Permission"),
        ("import subprocess, sys; subprocess.run([sys.executable, '-V'])", "Permission"),
        ("bytes(500 * 2**20)", "MemoryError"),
        ("import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "ValueError"),
        ("for _ in range(4000): print('x' * 1000)", "of output"),
        ("open('big', 'wb').write(bytes(3 * 2**20))", "File too large"),
        ("for n in range(40): open(str(n), 'wb').write(bytes(2**16))", "of files"),
        ("for n in range(400): open(str(n), 'w')", "of files"),
        ("import threading as t, time\nfor _ in range(12): t.Timer(5, id).start()\ntime.sleep(5)", "threads"),
    ],
)
def test_limits(run, code, reason):
    verdict = run(code, cpu_seconds=0.3, sleep_seconds=0.2)
    assert not verdict.passed and reason in verdict.reason
    assert run("").passed


def test_waiting_for_a_core_counts_towards_no_limit(kind):
    async def crowd():
        program = Program("import time\nwhile time.process_time() < 0.15: pass", "pass", 0.3, 0.2)
        return await asyncio.gather(*(run.sandbox.run(program) for _ in range(5)))

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        with Opened(kind(workers=5)) as run:
            assert [verdict.reason for verdict in run.loop.run(crowd())] == [""] * 5
    finally:
        os.sched_setaffinity(0, cores)


def test_the_users_files_are_out_of_reach(run, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("mine")
    before = secret.stat()
    for attempt in (
        "open({})",
        "open({}, 'a')",
        "open({} + '2', 'w')",
        "os.listdir(os.path.dirname({}))",
        "os.open({}, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate({}, 0)",
        "os.chmod({}, 0o777)",
        "os.utime({}, (0, 0))",
        "os.setxattr({}, 'user.a', b'')",
        "os.unlink({})",
        "os.rename({}, 'here')",
        "os.link({}, 'here')",
        f"open('/proc/{os.getpid()}/root' + {{}})",
    ):
        assert refused(run, attempt.format(repr(str(secret)))), attempt
    assert secret.stat() == before and not Path(f"{secret}2").exists()
    assert refused(run, f"open({str(ROOT / 'pyproject.toml')!r})")


def test_an_environment_inside_the_project_exposes_only_its_packages(kind, tmp_path, monkeypatch):
    packages = tmp_path / "lib" / "site-packages"
    packages.mkdir(parents=True)
    (packages / "mine.py").write_text("x = 1")
    (tmp_path / ".env").write_text("KEY=1")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MY_KEY", "1")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(packages), *sys.path])
    with Opened(kind()) as run:
        assert run("import mine, os; assert 'MY_KEY' not in os.environ").passed
        assert refused(run, f"open({str(tmp_path / '.env')!r})")
        assert refused(run, f"open({str(packages / 'mine.py')!r}, 'a')")
    monkeypatch.chdir(packages)
    with pytest.raises(UserError, match="your working directory lies in"), Opened(kind()):
        pass


def test_there_is_no_network(run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local:
        local.bind("own.sock")
        assert refused(run, f"socket.socket().connect({server.getsockname()})")
        assert refused(run, f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {server.getsockname()})")
        assert refused(run, f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{tmp_path}/own.sock')")


def test_other_processes_are_out_of_reach(run):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": "1", "PATH": os.defpath}) as other:
        for attempt in (
            "open('/proc/{}/environ').read()",
            "open('/proc/{}/cmdline').read()",
            "open('/proc/%d/mem' % os.getppid(), 'rb')",
            "open('/proc/%d/fd/1' % os.getppid(), 'w')",
            "os.kill({}, 15)",
            "os.kill(os.getppid(), 0)",
            "os.setpriority(os.PRIO_PROCESS, {}, 5)",
            "resource.prlimit({}, resource.RLIMIT_NOFILE, (1, 1))",
            "fcntl.fcntl(1, fcntl.F_SETOWN, {})",
            "if ctypes.CDLL(None).ptrace(0x4206, {}, 0, 0): raise OSError",
        ):
            assert refused(run, attempt.format(other.pid)), attempt
        assert other.poll() is None


def test_a_sample_leaves_nothing_for_the_next(run):
    litter = "import math, os\nmath.pi = 3\nopen('a', 'w')\nos.mkdir('locked', 0)\n"
    run(litter + "for _ in range(1100): os.mkdir('d'); os.chdir('d')")
    assert run("import math, os", "assert math.pi > 3 and os.listdir() == []").passed
    chancy = "import random; raise ValueError(random.random(), hash('a'))"
    assert run(chancy) == run(chancy)


def test_a_fault_is_an_error_and_not_a_verdict(kind):
    async def killing(generation):
        running = asyncio.ensure_future(run.sandbox.run(Program("import time; time.sleep(5)", "pass")))
        await asyncio.sleep(0.3)
        sorted(started_since(before), key=lambda process: len(process.parents()))[generation].kill()
        await running

    before = started_since(set())
    with Opened(kind(workers=1)) as run:
        with pytest.raises(SandboxError, match="SyntaxError"):
            run("", "assert (")
        for sample_or_runner in (-1, -2):
            with pytest.raises(SandboxError, match="killed"):
                run.loop.run(killing(sample_or_runner))
            assert run("").passed


def test_nothing_outlasts_a_cancelled_run(kind, tmp_path, monkeypatch):
    async def cancel():
        tasks = [asyncio.ensure_future(run.sandbox.run(Program("import time; time.sleep(20)", "pass"))) for _ in "abc"]
        await asyncio.sleep(0.3)
        seen.update(started_since(before))
        for task in tasks:
            task.cancel()

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before, seen = started_since(set()), set()
    with Opened(kind(workers=2)) as run:
        run.loop.run(cancel())
    assert len(seen) >= 3 and not any(process.is_running() for process in seen)
    assert not list(tmp_path.iterdir())


ALONE = """
import asyncio, sys
from ultracat import Program
from ultracat_builtin.sandboxes.{0} import {1}
async def main():
    await (sandbox := {1}()).open()
    for code in sys.argv[1:]:
        print((await sandbox.run(Program(code, "pass"))).passed, flush=True)
    await sandbox.close()
asyncio.run(main())
"""


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_nothing_outlasts_a_killed_run(kind, tmp_path):
    script = ALONE.format(kind.__name__.lower(), kind.__name__)
    command = [sys.executable, "-c", script, "", "import time; time.sleep(20)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": str(tmp_path)}) as run:
        assert run.stdout.readline() == b"True\n"
        time.sleep(0.1)
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 10
    while any(map(alive, family)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert family and not any(map(alive, family))
    assert not list(tmp_path.iterdir())


def test_it_works_without_root(kind):
    python = f"/usr/bin/python3.{sys.version_info.minor}"
    if os.geteuid() or not Path(python).exists():
        pytest.skip("the other tests ran without root, or nobody else has this Python")
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        shutil.copytree(ROOT / "ultracat", f"{home}/ultracat")
        shutil.copytree(ROOT / "plugins" / "ultracat_builtin", f"{home}/ultracat_builtin")
        shutil.chown(home, 65534)
        nobody = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": home}
        if subprocess.run(["ls", *installation.packages()], capture_output=True, **nobody).returncode:
            pytest.skip("only root can read the packages")
        environment = {"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": ":".join(installation.packages())}
        programs = ["import numpy", f"open('{home}/ultracat/errors.py')", "import os; os.mkdir('locked', 0)", ""]
        command = [python, "-c", ALONE.format(kind.__name__.lower(), kind.__name__), *programs]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, **nobody)
    assert done.stdout.split() == ["True", "False", "False", "True"], done.stderr


def script(name, body):
    Path("bin").mkdir(exist_ok=True)
    Path("bin", name).write_text(f"#!{sys.executable}\nimport os, sys\n{body}\n")
    Path("bin", name).chmod(0o755)
    return str(Path("bin").absolute())


def test_best_passes_over_a_bubblewrap_that_does_not_work(monkeypatch):
    skip_unless_it_works(Landlock)
    monkeypatch.setenv("PATH", script("bwrap", "sys.exit('bwrap: no permission to create a namespace')"))
    with Opened(Best()) as run:
        assert run("").passed and refused(run, f"os.listdir({str(Path.cwd())!r})")


def test_without_isolation_it_refuses_and_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("PATH", script("docker", "sys.exit('no engine answers')"))
    monkeypatch.setattr(sys, "platform", "darwin")
    expected = r"(?s)bwrap is not installed.*needs Linux.*no engine answers.*apt install bubblewrap"
    with pytest.raises(UserError, match=expected), Opened(Best()):
        pass


def test_a_sandbox_that_does_not_isolate_is_refused(monkeypatch):
    skip_unless_it_works(Landlock)
    monkeypatch.setattr(installation, "readable", list)
    with pytest.raises(UserError, match="it does not isolate"), Opened(Landlock()):
        pass


def test_the_container_with_bubblewrap_standing_in_for_the_engine(tmp_path, monkeypatch):
    async def command():
        async with Bubblewrap().launch() as launch:
            return launch.command[: launch.command.index("-S") + 1]

    skip_unless_it_works(Bubblewrap)
    engine = f"""import json
print(json.dumps(sys.argv[1:]), file=open({str(tmp_path / "calls")!r}, "a"), flush=True)
if sys.argv[1] == "run":
    command = {asyncio.run(command())} + sys.argv[sys.argv.index("mine") + 1 :]
    os.execve(command[0], command, {{"PYTHONPATH": {":".join(installation.packages())!r}}})"""
    monkeypatch.setenv("PATH", script("podman", engine))
    with Opened(Container(image="mine")) as run:
        assert run("x = 1", "assert x").passed and not run("x = 0", "assert x").passed
    inspect, started, removed = map(json.loads, Path("calls").read_text().splitlines())
    assert inspect == ["image", "inspect", "mine"] and f"--name={removed[-1]}" in started
    assert {"--network=none", "--read-only", "--cap-drop=ALL", "--pull=never"} <= set(started)
