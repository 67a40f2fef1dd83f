"""Has both tools write their logs into the current folder. It runs in a process that can reach no network."""

import contextlib
import json
import random
import socket
import sys
from pathlib import Path

KEY = "plain-secret"
SIZE = 24
QUIZ = [
    {"question": f"What is {n} + 1000?", "options": [f"{n + 1000 + at - n % 3} units" for at in range(3)], "key": n % 3}
    for n in range(SIZE)
]


def refuse(*arguments, **keywords):
    raise OSError("these runs need no network")


def knows(skill, number):
    return random.Random(f"{skill} {number}").random() * 12 + number < 8 + 3 * skill


def number_in(text):
    return int(text.rpartition("What is ")[2].split()[0])


def task(name, rows, **config):
    Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    files = {"data_files": {"test": f"{name}.jsonl"}}
    content = {"task": name, "dataset_path": "json", "dataset_kwargs": files, "test_split": "test"}
    content |= {"doc_to_text": "Q: {{question}}\nA:", **config}
    content["metric_list"] = [{"metric": one} for one in content.pop("metrics")]
    Path(f"tasks/{name}.yaml").write_text(json.dumps(content))


def lm_eval_logs():
    import lm_eval.evaluator
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.models.dummy import DummyLM
    from lm_eval.tasks import TaskManager

    class Model(DummyLM):
        def __init__(self, skill):
            super().__init__()
            self.skill = skill

        def loglikelihood(self, requests, **_):
            def likelihood(context, option):
                number = number_in(context)
                right = option.split()[0] == str(number + 1000)
                return -1.0 - 3 * (right != knows(self.skill, number)) - random.Random(option).random(), right

            return [likelihood(*request.args) for request in requests]

        def generate_until(self, requests, **_):
            numbers = (number_in(request.args[0]) for request in requests)
            return [f"so it comes to {'#### ' * (n % 2)}{n + 1000 * knows(self.skill, n)}" for n in numbers]

    Path("tasks").mkdir()
    choice = {"output_type": "multiple_choice", "doc_to_choice": "options", "doc_to_target": "key"}
    task("quiz", QUIZ, **choice, metrics=["acc", "acc_norm"])
    for group, weighted in (("exam", True), ("even", False)):
        task(f"{group}_easy", QUIZ[:6], **choice, metrics=["acc"])
        task(f"{group}_hard", QUIZ[6:], **choice, metrics=["acc"])
        mean = [{"metric": "acc", "weight_by_size": weighted}]
        content = {"group": group, "task": [f"{group}_easy", f"{group}_hard"], "aggregate_metric_list": mean}
        Path(f"tasks/{group}.yaml").write_text(json.dumps(content))
    pairs = [{**row, "options": row["options"][:2]} for row in QUIZ if row["key"] < 2]
    task("pairs", pairs, **choice, metrics=["f1", "mcc", "acc", "brier_score"])
    blanks = [{**row, "starts": [f"{row['question']} {one}" for one in row["options"]]} for row in pairs]
    contexts = {"doc_to_text": "key", "doc_to_choice": "starts", "doc_to_target": "it is"}
    task("blanks", blanks, **choice | contexts, metrics=["acc"])
    sums = [{"question": row["question"], "answer": str(n + 1000)} for n, row in enumerate(QUIZ)]
    filters = [
        {"name": name, "filter": [{"function": "regex", "regex_pattern": pattern}, {"function": "take_first"}]}
        for name, pattern in (("strict", r"#### (\d+)"), ("flexible", r"(\d+)"))
    ]
    generate = {"output_type": "generate_until", "generation_kwargs": {"until": ["Q:"]}}
    task("sums", sums, **generate, doc_to_target="answer", filter_list=filters, metrics=["exact_match"])
    task("prose", sums, **generate, doc_to_target="so it comes to {{answer}}", metrics=["bleu", "chrf", "ter"])
    task("last", sums, output_type="loglikelihood", doc_to_target=" {{answer}}", metrics=["perplexity", "acc"])
    rolling = {"output_type": "loglikelihood_rolling", "doc_to_text": "", "doc_to_target": "question"}
    task("text", sums, **rolling, metrics=["word_perplexity", "byte_perplexity", "bits_per_byte"])
    manager = TaskManager(include_path="tasks", include_defaults=False)

    def run(folder, skill, tasks, **options):
        tracker = EvaluationTracker(output_path=f"lm/{folder}")
        arguments = f"model=org/m{skill},api_key={KEY},base_url=http://me:{KEY}@localhost/v1"
        results = lm_eval.simple_evaluate(
            Model(skill),
            arguments,
            tasks,
            task_manager=manager,
            evaluation_tracker=tracker,
            bootstrap_iters=2,
            **options,
        )
        samples = results.pop("samples")
        tracker.save_results_aggregated(results, samples)
        for name in results["configs"]:
            tracker.save_results_samples(name, samples[name])

    # It is slow, and describes only the machine.
    lm_eval.evaluator.add_env_info = lambda results: None
    run("all", 2, ["quiz", "exam", "even", "pairs", "blanks", "sums", "prose", "last", "text"])
    for skill in range(7):
        run("many", skill, ["quiz"])
    for skill in (0, 4):
        run("limited", skill, ["quiz"], limit=10)


def inspect_logs():
    from inspect_ai import Epochs, Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, accuracy, choice, mean, scorer
    from inspect_ai.solver import multiple_choice

    @scorer(metrics={"grade": [accuracy()], "rating": [mean()]})
    def rubric():
        async def score(state, target):
            number = number_in(state.input_text)
            return Score(value={"grade": "CIPN"[(number + state.epoch) % 4], "rating": number % 10})

        return score

    def run(folder, size=6, fails=(), epochs=None, **options):
        asked = []

        def reply(messages, *_):
            asked.append(number := number_in(messages[-1].text))
            if number in fails:
                raise RuntimeError(f"401: {KEY} and 0123456789abcdef0123456789abcdef were refused")
            right = (number + asked.count(number)) % 3
            output = ModelOutput.from_content("m", f"ANSWER: {'ABC'[(number + (not right)) % 3]}")
            # Without it, the mock fetches a tokenizer.
            output.usage = ModelUsage(input_tokens=5, output_tokens=2, total_tokens=7)
            return output

        samples = [Sample(row["question"], row["options"], "ABC"[row["key"]]) for row in QUIZ[:size]]
        task = Task(samples, solver=multiple_choice(), scorer=[choice(), rubric()], epochs=epochs, name="quiz")
        model = get_model("mockllm/m", custom_outputs=reply, extra_body={"api_key": KEY}, memoize=False)
        eval(task, model=model, log_dir=f"inspect/{folder}", display="none", log_realtime=False, **options)

    run("eval")
    run("json", log_format="json")
    run("epochs", epochs=2)
    run("reduced", epochs=Epochs(2, ["max", "mean"]))
    run("errors", fails=[1], fail_on_error=False)
    run("scored_errors", fails=[1], fail_on_error=False, score_on_error=True)
    run("stopped", fails=[3], max_samples=1)
    run("limited", size=SIZE, limit=4)
    run("shuffled", size=SIZE, limit=8, sample_shuffle=1)


if __name__ == "__main__":
    socket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = refuse
    with contextlib.redirect_stdout(sys.stderr):
        {"lm": lm_eval_logs, "inspect": inspect_logs}[sys.argv[1]]()
