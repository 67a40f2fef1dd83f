"""Items and wrong verdicts of `duel --against` on GSM8K, from recorded answers.

    python tests/perf/duel_against.py [--duels N]

Related models are those of one publisher. A tie has as many gains as losses, on the items that the bank finds
hardest and easiest, so that its predictions mislead.

Of the 5% of verdicts that may be wrong, a duel against a stored run spends 3 points on a verdict within 200 items,
0.75 on one within 400, and the rest on any length.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from duel import MARGIN, play
from measure import DATA
from ultracat.adaptive.sequential import BaselineTest, SampledTest
from ultracat.components.selector import Pool
from ultracat.store.bank_file import read_bank
from ultracat.tables.responses import read_responses

BANK = Path(__file__).parents[2] / "datasets_cfg/banks/gsm8k.bank"


def related_pairs(responses, least, most):
    """Pairs of one publisher's models, the better one first. No publisher has more than four."""
    publishers = {}
    for name, scores in zip(responses.takers, responses.scores.astype(float), strict=True):
        if scores.mean() > 0.2:
            publishers.setdefault(name.split("/")[0], []).append(scores)
    pairs = []
    for models in publishers.values():
        each = itertools.combinations(sorted(models, key=np.mean, reverse=True), 2)
        pairs += [(a, b) for a, b in each if least <= a.mean() - b.mean() <= most and (a != b).any()][:4]
    return pairs


def checkpoint_duels(least, most):
    for path in sorted((DATA / "checkpoints").glob("*.csv.gz")):
        responses = read_responses(path)
        tasks = np.unique([item.rpartition(".")[0] for item in responses.ids], return_inverse=True)[1]
        pool = Pool(np.full(len(tasks), 1 / len(tasks)), tasks, [])
        for a, b in itertools.combinations(sorted(responses.scores.astype(float), key=np.mean, reverse=True), 2):
            if least <= a.mean() - b.mean() <= most:
                yield pool, a, b


def with_losses(a, draw):
    b = a.copy()
    b[draw.choice(np.flatnonzero(a), round(0.08 * len(a)), replace=False)] = 0
    return a, b


def tied(a, means):
    b, order, count = a.copy(), np.argsort(means), round(0.08 * len(a))
    b[order[a[order] == 0][:count]], b[order[a[order] == 1][-count:]] = 1, 0
    return a, b


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duels", type=int, default=135, help="Duels for each row and method.")
    duels = parser.parse_args().duels
    responses, bank = read_responses(DATA / "responses/gsm8k/responses.csv.gz"), read_bank(BANK)
    rows, draw = bank.rows_of_ids(responses.ids), np.random.default_rng(0)
    gsm8k = Pool(np.full(len(rows), 1 / len(rows)), np.zeros(len(rows), int), [], bank, rows)
    real = related_pairs(responses, 0.07, 0.09)
    cases = {
        "8 points of losses alone": [(gsm8k, *with_losses(a, draw)) for a, _ in real],
        "Related models, 7 to 9 points apart": [(gsm8k, a, b) for a, b in real],
        "Checkpoints, 7 to 9 points apart, no bank": list(checkpoint_duels(0.07, 0.09)),
        "Misleading ties": [(gsm8k, *tied(a, bank.item_means[rows])) for a, _ in real],
    }
    print("| Case | Pairs | Flipped | Method | Median | 90th percentile | Within 200 | Wrong |\n" + "|-" * 8 + "|")
    for name, pairs in cases.items():
        for method in ("against",) if "ties" in name else ("against", "random"):
            rows = []
            for seed, (pool, a, b) in zip(range(duels), itertools.cycle(pairs), strict=False):
                if method == "against":
                    test = BaselineTest(pool, MARGIN, seed, a)
                else:
                    test = SampledTest(pool.weights, MARGIN, None, seed)
                rows.append(play(test, np.array([a, b])))
            items, wrong = np.transpose(rows)
            flipped = np.mean([a != b for _, a, b in pairs])
            cells = [name, len(pairs), f"{flipped:.0%}", method, *np.percentile(items, [50, 90]).round().astype(int)]
            print("|", " | ".join(map(str, [*cells, f"{np.mean(items <= 200):.0%}", wrong.sum()])), "|", flush=True)


if __name__ == "__main__":
    main()
