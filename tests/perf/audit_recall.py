"""Recall of `ultracat audit` on made-up items with planted duplicates.

python tests/perf/audit_recall.py [prose|numbers|slots] [SIZE...]
"""

import json
import random
import string
import sys
import tempfile
from pathlib import Path

import ultracat

PLANTED = 300


def questions(shape, count, draw):
    vocabulary = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(4, 9))) for _ in range(20_000)]
    weights = [0.0]
    for rank in range(1, len(vocabulary) + 1):
        weights.append(weights[-1] + 1 / rank)
    for number in range(count):
        if shape == "prose":
            yield "Why " + " ".join(draw.choices(vocabulary, cum_weights=weights[1:], k=draw.randint(15, 70))) + "?"
        elif shape == "numbers":
            yield f"A farmer plants {number} seeds in each of 12 fields. How many seeds does the farmer plant?"
        else:
            # The hardest case: one template, and no number to tell its items apart.
            first, second, third = (vocabulary[100 * slot + number // 50**slot % 50] for slot in range(3))
            yield f"A merchant carries {first} from the harbour to {second}, and trades it for {third}. Who profits?"


def altered(question, number, draw):
    if number % 3 == 0:
        return f"Question 7: {question.upper()}"
    if number % 3 == 1:
        return f"Please answer: {question}"
    words = question.split()
    at = draw.choice([at for at, word in enumerate(words) if len(word) > 4 and word.isalpha() and word[1] != word[2]])
    words[at] = words[at][0] + words[at][2] + words[at][1] + words[at][3:]
    return " ".join(words)


def measure(shape, count):
    draw = random.Random(0)
    rows = [{"question": text, "answer": at} for at, text in enumerate(questions(shape, count - PLANTED, draw))]
    planted = {(str(at), str(len(rows) + n)) for n, at in enumerate(draw.sample(range(len(rows)), PLANTED))}
    for first, second in sorted(planted, key=lambda pair: int(pair[1])):
        rows.append({"question": altered(rows[int(first)]["question"], int(second), draw), "answer": int(first)})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items.jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        found = {finding.items for finding in ultracat.audit_benchmark(path).findings}
    print(f"{shape}, {count:,} items: {len(found & planted)} of {PLANTED} planted found, {len(found - planted)} others")


if __name__ == "__main__":
    shapes = [word for word in sys.argv[1:] if not word.isdigit()] or ["prose", "numbers", "slots"]
    for shape in shapes:
        for size in [int(word) for word in sys.argv[1:] if word.isdigit()] or [100_000]:
            measure(shape, size)
