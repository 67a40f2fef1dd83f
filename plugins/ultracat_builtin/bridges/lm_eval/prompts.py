"""Has an lm-eval task build its requests. Where that changes nothing, a document's are built when it is asked."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from lm_eval.api.samplers import ContextSampler, FirstNSampler
from lm_eval.api.task import ConfigurableTask

from ultracat_builtin.bridges.lm_eval.settings import Settings

# lm-eval expects a chat template to give a text. Ours gives this mark and the messages as JSON.
CHAT_MARK = "\0messages"
_TEMPLATES = ("description", "doc_to_text", "doc_to_choice", "doc_to_target", "gen_prefix")
# With these, a template may draw random numbers or change its document.
_SIDE_EFFECT = re.compile(r"random|lipsum|\.(append|clear|extend|insert|pop|remove|reverse|setdefault|sort|update)")


def is_order_free(task: Any) -> bool:
    """Tells whether a prompt depends only on its document and its shots. A task's own Python may depend on anything."""
    if type(task) is not ConfigurableTask or task.prompt is not None:
        return False
    templates = [getattr(config, name, None) for config in (task.config, task.fewshot_cfg) for name in _TEMPLATES]
    if any(callable(one) or _SIDE_EFFECT.search(str(one)) for one in templates):
        return False
    return not task.config.num_fewshot or type(task.sampler) in (ContextSampler, FirstNSampler)


def documents(task: Any, settings: Settings) -> Iterator[tuple[int, dict[str, Any], Callable[[], list[Any]]]]:
    """Gives each document's number, the document, and a function that returns its requests."""
    options = {
        "system_instruction": settings.system_instruction,
        "apply_chat_template": settings.chat,
        "fewshot_as_multiturn": settings.fewshot_as_multiturn,
        "chat_template": (lambda messages, **_: CHAT_MARK + json.dumps(messages)) if settings.chat else None,
    }
    if not is_order_free(task):
        task.build_all_requests(**options)
        by_doc = defaultdict(list)
        for instance in task.instances:
            by_doc[instance.doc_id].append(instance)
        yield from ((number, own[0].doc, own.copy) for number, own in by_doc.items())
        return
    count, from_same_split = task.config.num_fewshot, task.fewshot_cfg.split == task.config.test_split
    for number, doc in task.doc_iterator():
        # Each draw depends on those before it, so all shots are drawn now.
        shots = task.sampler.sample(n=count, eval_doc=doc if from_same_split else None) if count else []
        yield number, doc, functools.partial(_requests, task, number, doc, shots, options)


def _requests(task: Any, number: int, doc: dict[str, Any], shots: list[Any], options: dict[str, Any]) -> list[Any]:
    sampler, task.sampler = getattr(task, "sampler", None), SimpleNamespace(sample=lambda **_: shots)
    try:
        context = task.fewshot_context(doc, len(shots), gen_prefix=task.doc_to_prefix(doc), **options)
    finally:
        task.sampler = sampler
    chat = {name: options[name] for name in ("apply_chat_template", "chat_template")}
    built = task.construct_requests(doc, context, metadata=(task.config.task, number, task.config.repeats), **chat)
    return built if isinstance(built, list) else [built]
