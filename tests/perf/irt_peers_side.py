"""Runs in the peers' environment: times `mirt` and `catsim` on the arrays in a file."""

import json
import sys
import time

import catsim.estimation
import catsim.selection
import mirt
import numpy as np

job = np.load(sys.argv[1])
fits = []
for accelerate in ("none", "squarem"):
    started = time.perf_counter()
    result = mirt.fit_mirt(job["scores"].astype(int), model="2PL", n_quadpts=121, accelerate=accelerate)
    fits.append((time.perf_counter() - started, result.model.parameters))
fit, found = min(fits, key=lambda one: one[0])

size = len(job["slopes"])
bank = catsim.ItemBank(np.column_stack([job["slopes"], job["difficulties"], np.zeros(size), np.ones(size)]))
selector, estimator = catsim.selection.MaxInfoSelector(), catsim.estimation.NumericalSearchEstimator()
selecting, stepping = [], []
for answers in job["answers"]:
    asked, ability = [], 0.0
    for _ in range(20):
        started = time.perf_counter()
        asked.append(selector.select(item_bank=bank, administered_items=asked, est_theta=ability))
        selecting.append(time.perf_counter() - started)
        scores = answers[asked].astype(bool).tolist()
        ability = estimator.estimate(
            item_bank=bank, administered_items=asked, response_vector=scores, est_theta=ability
        )
        stepping.append(time.perf_counter() - started)
parameters = [np.ravel(found[name]).tolist() for name in ("discrimination", "difficulty")]
times = {"fit": fit, "select": 1000 * np.median(selecting), "step": 1000 * np.median(stepping)}
print(json.dumps({**times, "found": parameters}))
