"""Runs in the peers' environment, and times their model classes on each job that arrives on a line of stdin."""

import functools
import json
import os
import sys
import tempfile
import time

import torch


@functools.cache
def harness_model(name, device, dtype):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    model = HFLM(name, device=device, dtype=dtype)
    model.loglikelihood([Instance("loglikelihood", {}, ("Warm", " up"), 0)])
    return model


def harness(job, batch_size):
    from lm_eval.api.instance import Instance

    model = harness_model(job["model"], job["device"], job["dtype"])
    model.batch_size_per_gpu = batch_size
    texts = [one if isinstance(one, str) else model.apply_chat_template(one) for one in job["prompts"]]
    if job["options"]:
        kind = "loglikelihood"
        requests = [(text, option) for text, options in zip(texts, job["options"], strict=True) for option in options]
    else:
        kind = "generate_until"
        settings = {"until": job["stop"], "max_gen_toks": job["max_tokens"], "do_sample": bool(job["temperature"])}
        if job["temperature"]:
            settings |= {"temperature": job["temperature"], "top_p": job["top_p"], "top_k": 0}
        requests = [(text, settings) for text in texts for _ in range(job["samples"] or 1)]
    started = time.perf_counter()
    replies = getattr(model, kind)([Instance(kind, {}, one, index) for index, one in enumerate(requests)])
    return time.perf_counter() - started, [one[0] for one in replies] if job["options"] else replies


def inspect(job, batch_size):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import get_model

    texts = [one if isinstance(one, str) else one[0]["content"] for one in job["prompts"]]
    plain = {"chat_template": "{{ messages[0]['content'] }}"} if isinstance(job["prompts"][0], str) else {}
    model = get_model(f"hf/{job['model']}", device=job["device"], dtype=job["dtype"], do_sample=False, **plain)

    def run(texts, max_tokens):
        task = inspect_ai.Task(dataset=[Sample(text) for text in texts])
        settings = {
            "max_tokens": max_tokens,
            "stop_seqs": job["stop"] or None,
            "max_connections": min(batch_size, len(texts)),
        }
        with tempfile.TemporaryDirectory() as logs:
            started = time.perf_counter()
            [log] = inspect_ai.eval(task, model=model, log_dir=logs, display="none", **settings)
            return time.perf_counter() - started, [sample.output.completion for sample in log.samples]

    start_up = min(run(["Warm up"], 1)[0] for _ in range(2))
    seconds, replies = run(texts, job["max_tokens"])
    # Inspect leaves the stop in a reply.
    for stop in job["stop"]:
        replies = [reply.partition(stop)[0] for reply in replies]
    return seconds - start_up, replies


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    for line in sys.stdin:
        job = json.loads(line)
        torch.set_num_threads(job["threads"])
        peer = {"lm-eval": harness, "Inspect": inspect}[job["peer"]]
        print(json.dumps(min((*peer(job, size), size) for size in job["batch_sizes"])), file=answers)
