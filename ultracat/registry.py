"""Finds plugins, and turns a component's name and options into the component."""

import functools
import logging
import pkgutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

from ultracat import hookspecs
from ultracat.errors import UserError, unknown

log = logging.getLogger("ultracat")

KINDS = {
    "benchmarks": "benchmark",
    "suites": "suite",
    "loaders": "loader",
    "templates": "template",
    "strategies": "strategy",
    "postprocessors": "postprocessor",
    "metrics": "metric",
    "sandboxes": "sandbox",
    "selectors": "selector",
    "backends": "back end",
}


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    plugin: str
    source: type | str | Path

    def load(self) -> Any:
        """The component's class, or the path of its file."""
        if not isinstance(self.source, str):
            return self.source
        try:
            return pkgutil.resolve_name(self.source)
        except Exception as error:
            raise UserError(
                f"{KINDS[self.kind]} '{self.name}' of plugin '{self.plugin}' failed to load: {error!r}"
            ) from error


class Registry:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("ultracat")
        self._manager.add_hookspecs(hookspecs)
        self._entries: dict[str, list[Entry]] = {}
        self.versions: dict[str, str] = {}

    def discover(self) -> None:
        for point in metadata.entry_points(group="ultracat"):
            name = point.dist.name if point.dist else point.name
            if self._manager.has_plugin(name):
                name = f"{name}:{point.name}"
            try:
                self.add(point.load(), name)
            except Exception as error:
                log.warning("Skipped plugin '%s', which failed to load: %r", name, error)
            else:
                self.versions[name] = point.dist.version if point.dist else ""

    def add(self, plugin: object, name: str) -> None:
        self._manager.register(plugin, name)
        self._entries.clear()

    def entries(self, kind: str) -> list[Entry]:
        if kind not in KINDS:
            raise UserError(unknown("kind", kind, KINDS))
        if kind not in self._entries:
            hooks = getattr(self._manager.hook, f"ultracat_{kind}").get_hookimpls()
            found = [entry for hook in hooks for entry in _collect(kind, hook)]
            self._entries[kind] = sorted(found, key=lambda entry: entry.name)
        return self._entries[kind]

    def find(self, kind: str, name: str) -> Entry:
        entries = self.entries(kind)
        matches = [entry for entry in entries if entry.name == name]
        if not matches:
            raise UserError(unknown(KINDS[kind], name, {entry.name for entry in entries}))
        if len(matches) > 1:
            owners = " and ".join(f"'{entry.plugin}'" for entry in matches)
            raise UserError(f"{KINDS[kind]} '{name}' is registered by both {owners}. Uninstall one.")
        return matches[0]


def _collect(kind: str, hook: pluggy.HookImpl) -> list[Entry]:
    """Call one plugin's hook by itself, so that its failure costs no other plugin anything."""
    found: list[Entry] = []
    try:
        hook.function(lambda name, source: found.append(Entry(kind, name, hook.plugin_name, source)))
    except Exception as error:
        log.warning("Skipped the %s of plugin '%s': %r", kind, hook.plugin_name, error)
        return []
    return found


@functools.cache
def installed() -> Registry:
    """The registry of this process, filled from the installed packages on first use."""
    registry = Registry()
    registry.discover()
    return registry


def add_plugin(plugin: object, name: str) -> None:
    """Register an object's hooks without packaging it, as in a notebook or a test."""
    installed().add(plugin, name)
