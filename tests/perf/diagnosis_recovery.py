"""What `diagnose` recovers, and how often it flags ordinary test takers. No bank has seen those that it judges.

python tests/perf/diagnosis_recovery.py DATA [planted|real|concepts]...

The p-value of person fit is simulated, because the normal reference of lz* flags 17% to 37% of ordinary models on full
tests, and 33% to 71% on 100 targeted items.
"""

import functools
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from ultracat.adaptive.replay import Recording, replay
from ultracat.adaptive.schedule import SelectionConfig
from ultracat.analysis.concept_scores import StandingEstimator
from ultracat.analysis.response_patterns import ReferenceBank, pattern_of_row
from ultracat.components.options import Choice
from ultracat.irt.bank import About
from ultracat.irt.curves import sigmoid
from ultracat.irt.fitting import Responses, fit_bank
from ultracat.irt.lapses import lapses
from ultracat.irt.person_fit import person_fit
from ultracat.irt.screening import failed_runs, near_copies
from ultracat.store.bank_file import write_bank
from ultracat.tables.responses import read_responses

DATA = Path(sys.argv[1])
GUESS, SLIP = 0.1, 0.3
HUMANS = ("frcsub", "ecpe", "math1")
MODELS = ("gsm8k", "arc_challenge", "ifeval", "truthfulqa")
random = np.random.default_rng(0)


def shelved(responses, model="multi"):
    with tempfile.TemporaryDirectory() as folder:
        write_bank(fit_bank(responses, About(model)), Path(folder, "bank"))
        return ReferenceBank(Path(folder, "bank"))


def table(scores):
    takers, items = scores.shape
    return Responses(list(map(str, range(takers))), list(map(str, range(items))), scores, [()] * items)


@functools.cache
def split(name):
    """A bank, the responses behind it, and test takers that it has not seen."""
    if name in MODELS:
        seen, unseen = (
            read_responses(DATA / "yardstick" / name / f"{part}.csv.gz") for part in ("calibration", "test")
        )
        whole = read_responses(DATA / "responses" / name / "responses.csv.gz")
        tags = dict(zip(whole.ids, whole.concepts, strict=True))
        seen, unseen = (replace(part, concepts=[tags[item] for item in part.ids]) for part in (seen, unseen))
    else:
        whole = read_responses(DATA / ("humans" if name in HUMANS else "responses") / name / "responses.csv.gz")
        order = np.random.default_rng(0).permutation(len(whole.takers))
        unseen, seen = (whole.of_takers(rows) for rows in np.split(order, [min(300, len(order) // 3)]))
    most = 300 if name in HUMANS else 150
    seen = seen.of_takers(np.flatnonzero(~failed_runs(seen.scores) & ~near_copies(seen.scores)))
    return shelved(seen), seen, unseen.of_takers(np.random.default_rng(0).permutation(len(unseen.takers))[:most])


def careless(scores):
    draws = random.random(scores.shape)
    return np.where(random.random(scores.shape) < scores, draws >= SLIP, draws < GUESS) * 1.0


def adaptively(shelf, responses, selector, length):
    """The same rows, with the cells that an adaptive test would not ask left empty."""
    kept, columns = np.full(responses.scores.shape, np.nan), {item: at for at, item in enumerate(responses.ids)}
    tests = replay(Recording(responses), shelf.bank, Choice(name=selector), SelectionConfig(max_items=length))
    for row, [test] in enumerate(tests):
        asked = [columns[item] for item in test.asked]
        kept[row, asked] = responses.scores[row, asked]
    return kept


def answered(scores):
    for seed, row in enumerate(scores):
        items = np.flatnonzero(~np.isnan(row))
        yield items, row[items], seed, len(items) < len(row)


def flagged(shelf, scores):
    statistics, p = np.array([person_fit(shelf.population, *one) for one in answered(scores)]).T
    return f"{np.mean(p <= 0.05):.1%} (by the normal reference {np.mean(statistics < -1.645):.1%})"


def recovered(shelf, scores, truths):
    found = np.array([lapses(shelf.population, *one) for one in answered(scores)]).transpose(1, 2, 0)
    return "; ".join(
        f"{name} median {np.median(value):.3f} covered {np.mean((low <= truth) & (truth <= high)):.1%} "
        f"width {np.median(high - low):.2f} identified {np.mean(high - low <= 0.3):.0%}"
        for name, truth, (value, low, high) in zip(("guess", "slip"), truths, found, strict=True)
    )


def judge(label, shelf, ordinary, lapsing):
    print(f"{label}, {len(ordinary)} takers\n  flagged: ordinary {flagged(shelf, ordinary)}")
    print(f"  flagged: careless {flagged(shelf, lapsing)}")
    print("  ordinary:", recovered(shelf, ordinary[:100], (0, 0)))
    print("  planted: ", recovered(shelf, lapsing[:100], (GUESS, SLIP)), flush=True)


def planted():
    for items in (20, 200, 1000):
        slopes, difficulties = random.lognormal(0.4, 0.3, items), random.normal(0, 1.3, items)
        chances = sigmoid(slopes * (random.normal(size=(1400, 1)) - difficulties))
        scores = (random.random(chances.shape) < chances) * 1.0
        shelf, ordinary = shelved(table(scores[:1000])), scores[1000:]
        judge(f"simulated, {items} items", shelf, ordinary, careless(ordinary[:100]))
    for selector, length in (("fisher", 20), ("targeted", 100)):
        rows = (adaptively(shelf, table(own), selector, length) for own in (ordinary[:200], careless(ordinary[:100])))
        judge(f"simulated, {length} of 1000 items by {selector}", shelf, *rows)


def real():
    for name in (*HUMANS, *MODELS):
        shelf, _, unseen = split(name)
        label = f"{name}, {len(unseen.ids)} items, bank of {len(shelf.bank.takers)}"
        judge(label, shelf, unseen.scores, careless(unseen.scores[:100]))
        if name in MODELS:
            chosen = adaptively(shelf, unseen, "targeted", 100)
            print("  flagged on 100 targeted items: ordinary", flagged(shelf, chosen))


def concepts():
    for name in (*HUMANS, "ifeval"):
        shelf, seen, unseen = split(name)
        unseen = unseen.of_takers(np.arange(min(60, len(unseen.takers))))
        names = sorted({concept for own in seen.concepts for concept in own})
        tags = np.array([[concept in own for concept in names] for own in seen.concepts])
        actual, truths = (np.nan_to_num(part.scores) @ tags / tags.sum(0) for part in (seen, unseen))
        ranked = actual[np.argsort(shelf.bank.taker_scores, kind="stable")]
        fifths = [part.mean(0) for part in np.array_split(ranked, 5)]

        def standings(responses, shelf=shelf):
            sheets = (pattern_of_row(Recording(responses), row, "", shelf) for row in range(len(responses.takers)))
            return [StandingEstimator(sheet).by_concept() for sheet in sheets]

        whole = standings(unseen)
        groups = np.array([(one.top.score, one.middle.score) for one in whole[0]]).T - (fifths[4], fifths[2])
        places = (np.sign(np.round(truths[:, None] - actual, 9)).mean(1) + 1) / 2
        misplaced = np.abs([[one.percentile.value for one in own] for own in whole] - places)
        print(
            f"{name}: groups off by {100 * np.abs(groups).mean():.1f} points, at most {100 * np.abs(groups).max():.1f};"
        )
        print(f"  percentiles by concept off by {100 * misplaced.mean():.1f}")
        for selector in ("targeted", "sampled"):
            length = min(200, max(len(seen.ids) // 5, 10))
            asked = standings(replace(unseen, scores=adaptively(shelf, unseen, selector, length)))
            score, low, high = np.array([[(one.score, one.low, one.high) for one in own] for own in asked]).T
            covered = np.mean((low - 1e-9 <= truths.T) & (high + 1e-9 >= truths.T))
            error = 100 * np.abs(score - truths.T).mean()
            print(f"  {length} items by {selector}: error {error:.1f} points, covered {covered:.1%}", flush=True)


for part in sys.argv[2:] or ("planted", "real", "concepts"):
    {"planted": planted, "real": real, "concepts": concepts}[part]()
print(f"{time.process_time():.0f} CPU seconds")
