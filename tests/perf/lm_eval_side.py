"""Runs in lm-eval's own environment: times its model class on the requests in a JSON file."""

import json
import sys
import time
from pathlib import Path

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

path = Path(sys.argv[1])
job = json.loads(path.read_text())
torch.set_num_threads(job["threads"])
model = HFLM(job["model"], device=job["device"], dtype=job["dtype"])
requests = [Instance(job["kind"], {}, tuple(arguments), index) for index, arguments in enumerate(job["requests"])]
model.loglikelihood([Instance("loglikelihood", {}, ("Warm", " up"), 0)])
runs = []
for size in job["batch_sizes"]:
    model.batch_size_per_gpu = size
    started = time.perf_counter()
    replies = getattr(model, job["kind"])(requests)
    runs.append({"seconds": time.perf_counter() - started, "batch_size": size, "replies": replies})
path.write_text(json.dumps(min(runs, key=lambda run: run["seconds"])))
