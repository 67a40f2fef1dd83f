"""An lm-eval task or group as one benchmark: its documents, their requests, and its metrics."""

import copy
import dataclasses
import functools
import inspect
import json
import numbers
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt
from lm_eval.api.group import Group
from lm_eval.api.metrics import mean

from ultracat import LETTERS, Answer, CorpusMetric, Item, Metric, Question, Target, UserError, stable_hash
from ultracat_builtin.bridges.lm_eval.loading import Catalogue, refuse_unsafe
from ultracat_builtin.bridges.lm_eval.prompts import documents, is_order_free
from ultracat_builtin.bridges.lm_eval.settings import Settings

# These often run to 100 or fall below 0, even where the trial shows nothing of it.
_OTHER_SCALE = re.compile(r"(bleu|chrf|rouge|diff)(?!.*acc)", re.I)


@dataclasses.dataclass
class Doc:
    task: Any
    item: Item
    build_requests: Callable[[], list[Any]]

    @functools.cached_property
    def instances(self) -> list[Any]:
        """lm-eval's requests for this document."""
        return sorted(self.build_requests(), key=lambda one: one.idx)

    def answered(self, responses: Sequence[list[Any]]) -> list[Any]:
        """Returns copies of the requests that hold their responses."""
        instances = [copy.copy(one) for one in self.instances]
        for instance, own in zip(instances, responses, strict=True):
            # A request that does not sample is sent once, however often the task repeats it.
            instance.resps, instance.filtered_resps = own * ((instance.repeats or 1) // len(own)), {}
        return instances

    def grade(self, instances: list[Any]) -> dict[str, Any]:
        """Returns the value of each metric. It applies those filters that the requests have not been through."""
        values: dict[str, Any] = {}
        for ensemble in self.task._filters:
            if (name := ensemble.name) not in instances[0].filtered_resps:
                ensemble.apply(instances)
            # Some graders change the document that they are given.
            doc, answers = copy.deepcopy(instances[0].doc), [one.filtered_resps[name] for one in instances]
            values |= {_label(metric, name): one for metric, one in self.task.process_results(doc, answers).items()}
        return values


class Share(Metric):
    """A mean of scores from 0 to 1. The task's `repeats` fixes the number of samples."""

    @property
    def gains_from_samples(self) -> bool:
        return False


class Aggregated(CorpusMetric):
    """Any other metric. An item's tally is its task's name and its value as JSON, or None if it has no value."""

    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    percent: ClassVar[bool] = False
    resamples: ClassVar[int] = 20
    # lm-eval's aggregation for each task.
    functions: dict[str, Any]

    def tally(self, answer: Answer, item: Item) -> Sequence[Any]:
        return item.target.extra["task"], answer.text

    def total(self, tallies: npt.NDArray[Any]) -> float:
        totals, sizes = [], []
        for task, function in self.functions.items():
            own = tallies[tallies[:, 0] == task, 1]
            if values := [json.loads(value) for value in own if value is not None]:
                try:
                    totals.append(float(function(values)))
                except Exception as error:
                    raise UserError(
                        f"{task} failed to add up {self.label}: {error!r:.200}. Leave it out with --set metrics=..."
                    ) from error
                sizes.append(len(own))
        return float(np.average(totals, weights=sizes)) if totals else np.nan


class Loss(Aggregated):
    lower_is_better: ClassVar[bool] = True


class TaskSet:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        loaded = Catalogue(settings.include_path, settings.metadata).load(settings.name)
        group = loaded if isinstance(loaded, Group) else None
        if group is not None and not group.has_aggregation:
            raise UserError(f"lm_eval:{settings.name} has no score of its own. Name its tasks: {group.child_names}")
        tasks = [loaded] if group is None else group.get_all_tasks()
        self.caveats: list[str] = []
        by_task = {task.task_name: list(self._docs_of(task, group is not None)) for task in tasks}
        if empty := [name for name, docs in by_task.items() if not docs]:
            raise UserError(f"the lm-eval task {empty[0]} has no documents")
        self.docs = {doc.item.question.id: doc for docs in by_task.values() for doc in docs}
        self.by_size = group is None or bool(group.aggregate_metric_list[0].weight_by_size)
        self.metrics = self._metrics(by_task, group)
        # An order-free task's other requests follow from its documents, its settings and its pool of shots.
        self.telling_docs = [
            doc for task in tasks for doc in by_task[task.task_name][: 1 if is_order_free(task) else None]
        ]
        pools = [list(task.sampler.df) for task in tasks if task.config.num_fewshot and is_order_free(task)]
        asked = [*(one.args for doc in self.telling_docs for one in doc.instances), *pools]
        self.requests_digest = f"{stable_hash(*(stable_hash(json.dumps(one, default=_described)) for one in asked)):x}"
        configs = ({**vars(task.config), "metadata": None} for task in tasks)
        self.code_digest = f"{stable_hash(*(json.dumps(one, default=_described) for one in configs)):x}"

    def _docs_of(self, task: Any, in_group: bool) -> Iterator[Doc]:
        settings, name = self._settings, task.task_name
        source = (task.config.metadata or {}).get("config_source")
        refuse_unsafe(name, getattr(task, "UNSAFE_CODE", False), source and Path(source))
        if getattr(task, "MULTIMODAL", False):
            raise UserError(f"the lm-eval task {name} has images or audio, which this bridge does not pass on")
        if task.config.output_type == "generate_until":
            limit = {"max_gen_toks": settings.max_tokens} if settings.max_tokens else {}
            task.set_config("generation_kwargs", (task.config.generation_kwargs or {}) | settings.gen_kwargs | limit)
        if settings.shots and task.config.num_fewshot == 0:
            self.caveats.append(f"No shots were given, as the task {name} allows none.")
        elif settings.shots is not None:
            task.set_config("num_fewshot", settings.shots)
        task.set_fewshot_seed(settings.fewshot_seed)
        for number, doc, build_requests in documents(task, settings):
            yield Doc(task, _item(task, doc, number, name.rpartition(":")[2] if in_group else ""), build_requests)

    def _metrics(self, by_task: dict[str, list[Doc]], group: Any) -> dict[str, Metric]:
        """A task does not declare all that it reports, so a few documents are graded on made-up responses."""
        settings = self._settings
        trials = {name: [_trial(docs[at]) for at in (0, len(docs) // 2, -1)] for name, docs in by_task.items()}
        reported = [[label for values in own for label in values] for own in trials.values()]
        labels = [label for label in dict.fromkeys(reported[0]) if all(label in own for own in reported)]
        if group is not None:
            labels = _of_group(group, labels, self.by_size)
        chosen, over_corpus = _among(settings.metrics, labels), _among(settings.corpus_metrics, labels)
        if not labels:
            raise UserError(f"the tasks of lm_eval:{settings.name} do not share its main metric. Run them apart.")
        tasks = {name: docs[0].task for name, docs in by_task.items()}
        seen = {label.partition(",")[0] for label in labels}
        if unseen := {metric for task in tasks.values() for metric in task.aggregation()} - seen:
            self.caveats.append(f"These metrics do not cover it all and are left out: {', '.join(sorted(unseen))}.")
        metrics: dict[str, Metric] = {}
        for label in chosen or labels:
            own = label.partition(",")[0]
            functions = {name: task.aggregation().get(own, mean) for name, task in tasks.items()}
            is_loss = any(task.higher_is_better().get(own) is False for task in tasks.values())
            is_share = (
                all(function is mean for function in functions.values())
                and all(is_score(values.get(label)) for tried in trials.values() for values in tried)
                and not (is_loss or _OTHER_SCALE.search(own) or label in over_corpus)
            )
            kind = Loss if is_loss else Aggregated
            metrics[label] = Share() if is_share else kind(label=label, functions=functions)
        if chosen:
            return metrics
        # Only a share can guide an adaptive run, so the first of them is the main metric.
        return dict(sorted(metrics.items(), key=lambda pair: isinstance(pair[1], Aggregated)))


def is_score(value: Any) -> bool:
    return isinstance(value, numbers.Real | np.bool_) and 0 <= float(value) <= 1


def _label(metric: str, filter_name: str) -> str:
    return metric if filter_name == "none" else f"{metric},{filter_name}"


def _among(words: list[str], labels: list[str]) -> list[str]:
    """Reads a list of metrics that was split at its commas, though METRIC,FILTER holds one."""
    found: list[str] = []
    for word in words:
        if found and f"{found[-1]},{word}" in labels:
            found[-1] += f",{word}"
        else:
            found.append(word)
    if strays := [label for label in found if label not in labels]:
        raise UserError(f"this lm-eval task has no metric '{strays[0]}'. It has {' '.join(labels)}")
    return found


def _of_group(group: Any, labels: list[str], by_size: bool) -> list[str]:
    """Returns the labels that the group averages in the way of its first metric, or none if that one is missing."""
    found: list[str] = []
    for entry in group.aggregate_metric_list:
        if entry.filter_list is None:
            own = [label for label in labels if label.partition(",")[0] == entry.metric]
        else:
            own = [label for name in entry.filter_list if (label := _label(entry.metric, name)) in labels]
        if not (own or found):
            break
        found += own if bool(entry.weight_by_size) == by_size else []
    return found


def _trial(doc: Doc) -> dict[str, Any]:
    key = " ".join(doc.item.target.answers[:1])
    made_up = {"generate_until": key, "loglikelihood": (-2.0, False), "loglikelihood_rolling": -2.0}
    return doc.grade(doc.answered([[made_up[one.request_type]] for one in doc.instances]))


def _item(task: Any, doc: dict[str, Any], number: int, subject: str) -> Item:
    """The item holds no shots, so that a bank or a history knows it under any settings."""
    text, key = task.doc_to_text(doc), task.doc_to_target(doc)
    choices: tuple[str, ...] = ()
    if task.config.output_type == "multiple_choice" and task.config.doc_to_choice is not None:
        choices = tuple(map(str, task.doc_to_choice(doc)))
        if task.multiple_input:
            text, key = key, text
    keys = key if isinstance(key, list) else [key]
    places = (choices.index(one) if one in choices else one for one in keys)
    correct = tuple(at for at in places if isinstance(at, int) and 0 <= at < min(len(choices), len(LETTERS)))
    answers = tuple(LETTERS[at] for at in correct) or tuple(map(str, keys))
    question = Question(f"{subject}/{number}" if subject else str(number), str(text), choices, subject=subject)
    digest = stable_hash(json.dumps(doc, default=_described))
    return Item(question, Target(answers, correct, extra={"task": task.task_name, "doc": digest}))


def _described(value: Any) -> Any:
    """Describes for a digest what JSON cannot hold. A function stands for the whole of its file."""
    if inspect.isfunction(value):
        path = Path(inspect.getfile(value))
        return value.__name__, path.read_text(encoding="utf-8") if path.is_file() else ""
    return vars(value) if dataclasses.is_dataclass(value) and not isinstance(value, type) else type(value).__name__
