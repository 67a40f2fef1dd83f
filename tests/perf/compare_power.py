"""Power and false alarms of `compare` on adaptive runs, beside `--limit` runs of the same length.

    python tests/perf/compare_power.py [DESIGN...] [--trials N] [--items N]

Recorded answers are replayed through the real selectors. Power is how often the worse model fails `--fail-if-worse 1`.
For false alarms, two models swap their answers on a random half of the items. That keeps their flips, and leaves them
equal on questions like the benchmark's. Beside a full run, the error of a run that had a history counts as at least
three quarters of a paired random sample's.
"""

import argparse
import itertools
from types import SimpleNamespace

import numpy as np

from duel_against import BANK, related_pairs
from measure import DATA
from ultracat.adaptive.rounds import play_recorded
from ultracat.adaptive.schedule import Schedule, SelectionConfig
from ultracat.adaptive.state import TestState
from ultracat.analysis.contrasts import contrast
from ultracat.analysis.runs import StoredBenchmark
from ultracat.components.building import build
from ultracat.components.options import Choice
from ultracat.components.selector import Pool
from ultracat.data.selections import Selection
from ultracat.irt.history import History
from ultracat.store.bank_file import read_bank
from ultracat.tables.responses import read_responses

DESIGNS = ["limit", "no bank", "bank", "history", "full, no bank", "full, as history"]


def stored(case, scores, seed, items, limit=False, bank=None, history=None):
    """What a run folder would hold."""
    total, members = len(scores), np.arange(len(scores))
    if limit:
        members = np.sort(np.random.default_rng(seed).permutation(total)[:items])
    past = None if history is None else History(history, np.full(history.shape, np.nan))
    rows = bank.rows_of_ids(case.ids) if bank else None
    subjects, weights = case.subjects[members], np.full(len(members), 1 / len(members))
    pool = Pool(weights, subjects, [()] * len(members), bank, rows, history=past)
    selector = build("selectors", Choice(name="all" if limit else "auto"))
    test = TestState(selector, pool, seed, total)
    play_recorded(
        Schedule([test], SelectionConfig(max_items=None if limit else items)).rounds(), {test: scores[members]}
    )
    at, found = members[test.asked], test.estimate()
    result = SimpleNamespace(score=found.score, low=found.low, high=found.high, items=len(at), total=total, errors=0)
    result.stderr, result.luck = (found.score * (1 - found.score) / total) ** 0.5, 0.0
    result.selector, result.average, result.percent = selector.delegate_for(pool) or "all", "items", True
    ids, ones = [case.ids[one] for one in at], np.ones(len(at))
    chances = [
        one
        for _, draws in test.rounds
        for one in ([None] * len(draws.positions) if draws.chances is None else draws.chances)
    ]
    return StoredBenchmark(
        key="", result=result, measured=SimpleNamespace(data=""), selection=Selection(ids, [], chances, []), ids=ids,
        scores=scores[at], subjects=case.subjects[at].tolist(), concepts=[], clusters=at, points=ones, rounds=at,
        hashes=at, unparsed=ones < 0, truncated=ones < 0, weights=ones,
    )  # fmt: skip


def difference(design, case, a, b, history, seed, items):
    options = {"limit": {"limit": True}, "bank": {"bank": case.bank}, "history": {"history": history}}.get(design, {})
    if design.startswith("full"):
        first = stored(case, a, seed, len(a), limit=True)
        options = {"history": a[None]} if design.endswith("history") else {}
    else:
        first = stored(case, a, seed, items, **options)
    methods = {"": SimpleNamespace(history="history" in options)}
    run = SimpleNamespace(manifest=SimpleNamespace(logged=None, methods=methods))
    return contrast(run, first, run, stored(case, b, seed, items, **options)).difference


def cases():
    """Each pair is the better model, the worse one, and the runs that could be the history of both."""
    for path in sorted((DATA / "checkpoints").glob("*.csv.gz")):
        responses = read_responses(path)
        scores, tasks = responses.scores.astype(float), [item.rpartition(".")[0] for item in responses.ids]
        pairs = []
        for steps in itertools.combinations(range(len(scores)), 2):
            a, b = sorted(scores[list(steps)], key=np.mean, reverse=True)
            if 0.06 <= a.mean() - b.mean() <= 0.12 and steps[0]:
                pairs.append((a, b, scores[: steps[0]]))
        subjects = np.unique(tasks, return_inverse=True)[1]
        yield SimpleNamespace(name=path.name[:-7], ids=responses.ids, subjects=subjects, bank=None, pairs=pairs)
    responses, draw = read_responses(DATA / "responses/gsm8k/responses.csv.gz"), np.random.default_rng(0)
    common = {"ids": responses.ids, "subjects": np.zeros(len(responses.ids), int), "bank": read_bank(BANK)}
    real = related_pairs(responses, 0.1, 0.12)
    yield SimpleNamespace(name="GSM8K, related models", pairs=[(a, b, None) for a, b in real], **common)
    # Two copies of one model each change a fiftieth of its answers, and the second also loses 8 points.
    copies = []
    for parent, _ in real:
        a, b = (np.abs(parent - (draw.random(len(parent)) < 0.02)) for _ in range(2))
        b[draw.choice(np.flatnonzero(b), round(0.08 * len(b)), replace=False)] = 0
        copies.append((a, b, parent[None]))
    yield SimpleNamespace(name="GSM8K, close copies", pairs=copies, **common)


def measure(design, case, trials, items):
    draw, rows = np.random.default_rng(1), []
    for seed in range(trials):
        a, b, history = case.pairs[seed % len(case.pairs)]
        found = difference(design, case, a, b, history, seed, items)
        swap = draw.random(len(a)) < 0.5
        tie = difference(design, case, np.where(swap, a, b), np.where(swap, b, a), history, seed, items)
        rows.append((found.high < -0.01, tie.p < 0.05, found.low <= b.mean() - a.mean() <= found.high))
    return " / ".join(f"{100 * share:.0f}" for share in np.mean(rows, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=DESIGNS)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--items", type=int, default=100)
    options = parser.parse_args()
    print("Power / false alarms / coverage of the true gap, in %\n")
    print(f"| Case | Gap | Flipped | {' | '.join(options.designs)} |\n{'|-' * (3 + len(options.designs))}|")
    for case in cases():
        lacking = {"bank": case.bank is None, "history": case.pairs[0][2] is None}
        cells = [f"{100 * np.mean([a - b for a, b, _ in case.pairs]):.0f}"]
        cells.append(f"{np.mean([a != b for a, b, _ in case.pairs]):.0%}")
        cells += [
            "" if lacking.get(one) else measure(one, case, options.trials, options.items) for one in options.designs
        ]
        print(f"| {' | '.join([case.name, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
