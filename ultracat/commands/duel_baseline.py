"""The stored run that stands in for a duel's first model. Its folder is only read."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ultracat.benchmarks.lookup import is_bridged, is_ours, split_benchmark
from ultracat.benchmarks.resolving import resolve
from ultracat.benchmarks.trust import check_trusted, risks_in
from ultracat.components.options import Choice
from ultracat.engine.benchmark_run import BenchmarkRun
from ultracat.engine.config import RunConfig
from ultracat.errors import UserError
from ultracat.store.manifest import IMPORTED, PROMPT_FIELDS, differences, protocol_defaults
from ultracat.store.run_reader import ITEMS, RunReader


def _without_code(choice: Choice) -> Choice:
    """Tools and a bridge's settings may name code to run, so only the user gives them, and never a folder."""
    kept = {} if is_bridged(choice.name) else choice.options
    return Choice(name=choice.name, **{name: value for name, value in kept.items() if name != "environment"})


class Baseline:
    def __init__(self, path: Path, wanted: Choice) -> None:
        self.reader = RunReader(path)
        self.run = self.reader.run()
        manifest = self.reader.manifest
        if manifest.measured.model.backend == IMPORTED:
            raise UserError(f"{path} was imported, so no model can be asked under its protocol. Use `ultracat compare`")
        name, source, protocol = split_benchmark(wanted.name)
        protocol = protocol or wanted.options.get("protocol")
        stored = dict(zip(manifest.asked, manifest.config.benchmarks, strict=True))
        keys = [key for key in stored if key.rpartition(":")[0] == name]
        keys = [key for key in keys if protocol in (None, key.rpartition(":")[2])]
        if len(keys) != 1:
            raise UserError(f"{path} holds {', '.join(stored)}. Name one of these in place of {wanted.name}")
        [self.key] = keys
        # The new model's benchmark. Where it is the stored one word for word, it keeps even an outdated protocol.
        self.choice = _without_code(stored[self.key])
        same_source = source == split_benchmark(self.choice.name)[1]
        if wanted.options or not (same_source and is_ours(source) and manifest.asked_a_model):
            options = {**self.choice.options, "protocol": self.key.rpartition(":")[2], **wanted.options}
            self.choice = Choice(name=wanted.name, **options)

    def check_trusted(self, config: RunConfig) -> None:
        """Checks what the folder's settings add to the benchmark as the user has named it."""
        if not is_bridged(self.choice.name):
            protocol = {"protocol": self.key.rpartition(":")[2]}
            stored, own = (resolve(one.model_copy(update=protocol), None) for one in (self.choice, *config.benchmarks))
            check_trusted(risks_in(stored) - risks_in(own), self.reader.path, config.trust_folder)

    def scores_beside(self, new: BenchmarkRun, config: RunConfig) -> BenchmarkRun:
        """Returns the stored scores, if they are of the whole benchmark and measure what `new` will."""
        self._check_measurement(new)
        path, old = self.reader.path, BenchmarkRun(new.job, new.evaluator, config)
        for offset, record in self.reader.located_records():
            try:
                if record.key == self.key:
                    old.restore(record, offset)
            except ValueError:
                raise UserError(f"{path / ITEMS}: the record of item '{record.id}' is damaged") from None
        total, scored = len(new.job.items), int(np.isfinite(old.table.scores[0]).sum())
        failed = sum(error.benchmark == new.job.name for error in self.reader.errors())
        if scored + failed < total or not scored:
            raise UserError(
                f"{path} has scores for {scored:,} of the {total:,} items of {self.key}, and --against needs a full "
                f"run. Complete it by `ultracat run` with --out {path} and without --limit or --adaptive, "
                "or give both models with --model."
            )
        return old

    def _check_measurement(self, new: BenchmarkRun) -> None:
        """The postprocessors that belong to a model may differ, as they may in `compare`."""
        manifest = self.reader.manifest
        then = manifest.measured.benchmarks[self.key].as_stored()
        then["postprocessors"] = manifest.task_postprocessors(self.key)
        own = {"postprocessors": [link.model_dump(mode="json") for link in new.job.protocol.postprocessors]}
        now: dict[str, Any] = orjson.loads(orjson.dumps(new.evaluator.measured() | own))
        now = {name: value for name, value in now.items() if name in then or name not in PROMPT_FIELDS}
        # The label only follows the other settings.
        found = differences(then | {"label": ""}, now | {"label": ""}, protocol_defaults())
        if listed := [f"\n  {name} was {before!r:.70}, is now {after!r:.70}" for name, before, after in found]:
            raise UserError(f"{self.reader.path} did not measure {self.key} in the same way:{''.join(listed[:8])}")
