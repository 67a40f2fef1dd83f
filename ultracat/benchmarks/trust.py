"""Keeps a run folder, which may be a stranger's, from making this user run code or send a key.

A risk is a component with the options that could do so. A folder may name one only if this user has run it before,
into that folder or from this working folder. The user's cache remembers that, as nothing in a folder could prove it.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ultracat.benchmarks.job import BridgedJob, Job
from ultracat.benchmarks.lookup import components_of
from ultracat.components.building import build, build_backend
from ultracat.components.options import Choice
from ultracat.errors import UserError
from ultracat.files.text import cache_folder
from ultracat.registry import KINDS, OWN_PACKAGE, installed

# A risk's description for the user, and the values of its options.
Risk = tuple[str, str]


def risks_of(kind: str, choices: Iterable[Choice]) -> Iterator[Risk]:
    for choice in choices:
        component = build_backend(choice) if kind == "backends" else build(kind, choice)
        entry = installed().find(kind, choice.name.partition(":")[0])
        # Nobody has checked what the options of somebody's plugin can do.
        unsafe = component.unsafe_options() if entry.plugin == OWN_PACKAGE else None
        if given := component.model_dump(mode="json", include=unsafe, exclude_defaults=True):
            yield f"the {KINDS[kind]} {entry.name} with its {', '.join(given)}", json.dumps(given, sort_keys=True)
        if kind == "backends":
            yield from risks_of("postprocessors", component.postprocessors or ())
        elif unsafe is not None and isinstance(inner := getattr(component, "of", None), Choice):
            yield from risks_of(kind, [inner])


def risks_in(job: Job, kinds: Iterable[str] = ("loaders", "strategies", "postprocessors", "metrics")) -> set[Risk]:
    """Templates run in a sandbox, and an environment is never taken from a folder."""
    named = () if isinstance(job, BridgedJob) else components_of(job.benchmark, job.protocol)
    return {risk for kind, choice in named if kind in kinds for risk in risks_of(kind, [choice])}


def remember(risks: Iterable[Risk], folder: Path) -> None:
    with contextlib.suppress(OSError):
        for mark in (mark for risk in risks for mark in _marks(risk, folder)):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()


def check_trusted(risks: Iterable[Risk], folder: Path, trusted: bool = False) -> None:
    if trusted:
        remember(risks, folder)
    elif new := sorted(risk[0] for risk in risks if not any(map(Path.exists, _marks(risk, folder)))):
        raise UserError(
            f"{folder} names {new[0]}, which could run code or reach a server in your name, and which you have not "
            "run here. Read its run.json and the files that it names. If you trust them, add --set trust_folder=true"
        )


def _marks(risk: Risk, folder: Path) -> list[Path]:
    texts = (json.dumps([str(place.resolve()), risk]) for place in (folder, Path()))
    return [cache_folder() / "trusted" / hashlib.sha256(text.encode()).hexdigest() for text in texts]
