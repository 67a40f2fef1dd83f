"""`score RUN_DIR`: sets a run folder's replies up to be graded again."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ultracat.benchmarks.lookup import split_benchmark
from ultracat.benchmarks.trust import Risk, check_trusted, remember, risks_of
from ultracat.components.options import Choices, validate
from ultracat.components.settings import merge, merge_dotted
from ultracat.engine.benchmark_run import BenchmarkRun
from ultracat.engine.config import RunConfig
from ultracat.engine.session import RunSession
from ultracat.engine.stored_replies import StoredReplies
from ultracat.engine.stored_runs import stored_config, stored_job
from ultracat.errors import UserError
from ultracat.store.manifest import EXTERNAL, IMPORTED, OUTPUTS, model_postprocessors
from ultracat.store.run_reader import ITEMS, RunReader

# A change to any other setting of a protocol would need other replies.
_REGRADABLE = {"postprocessors", "metrics", "average", "must_end"}
_OF_THE_RUN = {"out", "suite", "concurrency", "budget", "exclude", "judge", "allow_self_judge", "trust_model_name"}
_OF_THE_RUN |= {"step", "track", "track_timeout", "trust_folder"}
_KINDS = {"judge": "backends", "metrics": "metrics", "postprocessors": "postprocessors"}


def changed_config(source: RunReader, settings: Mapping[str, Any]) -> RunConfig:
    """Returns the run's configuration with the user's changes, and refuses those that grading cannot make."""
    measured = source.manifest.measured
    if measured.model.backend == OUTPUTS:
        raise UserError(f"{source.path} was graded from {measured.model.name}. Score that file again.")
    if measured.model.backend == EXTERNAL:
        raise UserError(f"{source.path} holds another harness's scores, and no replies to grade")
    if measured.model.backend == IMPORTED:
        raise UserError(
            f"{source.path} was imported, and keeps the other tool's scores. To grade its outputs here, write their "
            "`output` and `target` to a file, and give: ultracat score BENCHMARK FILE"
        )
    changes, stored = merge_dotted({}, settings), stored_config(source.manifest)
    _check_regradable(changes, {key.rpartition(":")[0] for key in measured.benchmarks})
    remember(_risks_named_in(changes), source.path)
    shared = {key: changes.pop(key) for key in _REGRADABLE & changes.keys()}
    names = [split_benchmark(choice.name)[0] for choice in stored.benchmarks]
    specs = [
        {**choice.model_dump(), **shared, **changes.get(name, {})}
        for choice, name in zip(stored.benchmarks, names, strict=True)
    ]
    rest = {key: value for key, value in changes.items() if key not in names}
    config = validate(RunConfig, merge(stored.model_dump(), {**rest, "benchmarks": specs}), "")
    if config.out and config.out.resolve() == source.path.resolve():
        raise UserError("--out must name a new folder: the run itself is never changed")
    # A judge that the user names keeps the stored one's options, and so its server.
    risks = [*risks_of("backends", filter(None, [config.judge]))]
    risks += risks_of("postprocessors", model_postprocessors(config.model) or ())
    check_trusted(risks, source.path, config.trust_folder)
    return config


def _risks_named_in(settings: Mapping[str, Any]) -> Iterator[Risk]:
    """Gives the risks of the components that the user's settings name in full."""
    for key, value in settings.items():
        if key in _KINDS:
            with contextlib.suppress(UserError, ValidationError):
                yield from risks_of(_KINDS[key], TypeAdapter(Choices).validate_python(value))
        elif isinstance(value, Mapping):
            yield from _risks_named_in(value)


def stored_benchmarks(source: RunReader, session: RunSession) -> list[BenchmarkRun]:
    config, benchmarks, evaluators, old_scores = session.config, {}, {}, {}
    selections = source.selections() or {}
    for key in source.manifest.asked:
        job = stored_job(source, key, config, to_grade=True)
        evaluators[key] = StoredReplies(job, model_postprocessors(config.model), session.resources)
        evaluators[key].asked_under = source.manifest.measured.benchmarks[key].as_stored()
        benchmarks[key] = BenchmarkRun(job, evaluators[key], config, source)
        benchmarks[key].guiding_scores = old_scores[key] = np.full(len(job.items), np.nan)
        benchmarks[key].test.replayed = True
        benchmarks[key].test.least_length = len(selections[key].ids) if key in selections else 0
    fewest: dict[str, int] = {}
    for record in source.records():
        if (benchmark := benchmarks.get(record.key)) is None:
            continue
        if config.adaptive and (metric := source.main_metric(record)) != benchmark.table.main_metric:
            raise UserError(f"the items of {record.key} were chosen for {metric}, and fit no other")
        if (position := benchmark.job.items.positions.get(record.id)) is None:
            raise UserError(f"{source.path / ITEMS}: the record of item '{record.id}' is damaged")
        evaluators[record.key].replies[record.id] = record
        fewest[record.key] = min(record.sample_count, fewest.get(record.key, record.sample_count))
        old_scores[record.key][position] = record.score
    for key, benchmark in benchmarks.items():
        # A run to a precision holds more samples than its protocol names.
        evaluators[key].grader.samples = fewest.get(key, benchmark.job.protocol.samples)
    return list(benchmarks.values())


def _check_regradable(settings: Mapping[str, Any], benchmarks: set[str], place: str = "") -> None:
    for key, value in settings.items():
        if not place and key in {*benchmarks, "model"} and isinstance(value, Mapping):
            _check_regradable(value, set(), f"{key}.")
        elif key not in _REGRADABLE | _OF_THE_RUN:
            others = ", ".join(sorted(_REGRADABLE))
            raise UserError(f"{place}{key} cannot change without asking the model again. These can: {others}")
