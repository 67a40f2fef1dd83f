import os
from pathlib import Path

import hypothesis
import pytest

from fake_server import FakeServer
from support import SHARED

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's cache, keys or data, or writes to the checkout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ULTRACAT_CACHE", str(tmp_path / "cache"))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ULTRACAT_DATA", "ULTRACAT_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def data(isolated, monkeypatch) -> Path:
    """The public data, which lies beside the checkout and is not part of it."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {SHARED}")
    monkeypatch.setenv("ULTRACAT_DATA", str(SHARED / "data" / "hub"))
    return SHARED / "data"


@pytest.fixture
def server():
    with FakeServer() as running:
        yield running
