"""Chromium, kept off the network."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--no-proxy-server",
]


@contextlib.contextmanager
def chromium(loopback=False):
    if (program := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    hosts = "--host-resolver-rules=MAP * ~NOTFOUND" + (", EXCLUDE 127.0.0.1" if loopback else "")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*OFFLINE, hosts])
