"""Compares the bridge with Inspect's own run, item by item, with a scripted model on loopback.

    python tests/perf/against_inspect.py [plain judged bfcl tau2]

The last two need inspect_evals, and BFCL's data in INSPECT_EVALS_CACHE_DIR.

No task that needs a container engine has been run through the bridge. That is Terminal-Bench, and some or all tasks of
these in inspect_evals: agent_bench, agentdojo, apps, assistant_bench, bigcodebench, class_eval, compute_eval,
core_bench, cti_realm, cve_bench, cybench, cybergym, cyberseceval_2, ds1000, frontier_cs, gaia, the five gdm_ sets,
gdpval, humaneval, ifevalcode, ipi_coding_agent, kernelbench, livecodebench_pro, mbpp, mind2web_sc, mle_bench,
mlrc_bench, osworld, paperbench, scbench, scicode, swe_bench, swe_lancer, theagentcompany, threecb, usaco and
vimgolf_challenges.
"""

import ast
import json
import re
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path

import inspect_ai
from aiohttp import web
from inspect_ai._eval.loader import load_task_spec
from inspect_ai.model import get_model
from inspect_ai.scorer import value_to_float

import ultracat

sys.path.insert(0, str(Path(__file__).parents[1]))
from fake_server import FakeServer

TASKS = Path(__file__).parents[1] / "bridges" / "inspect_tasks.py"


def slips(text, one_in):
    return zlib.crc32(text.encode()) % one_in == 0


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def sums(samples):
    def reply(body):
        prompt = text_of(body["messages"][-1])
        if body["model"] == "other":
            return "GRADE: I" if "-77" in prompt else "GRADE: C"
        return "-77" if slips(prompt, 3) else str(int(prompt.partition("+")[0]) + 1)

    return reply


def bfcl(samples):
    """Makes each turn's true calls, and leaves out some."""
    plans = {}
    for sample in samples:
        asked = [turn[0]["content"] for turn in sample.metadata["turns"]]
        for number, calls in enumerate(sample.metadata["raw_ground_truth"], 1):
            plans[tuple(asked[:number])] = calls

    def reply(body):
        messages = body["messages"]
        asked = tuple(text_of(one) for one in messages if one["role"] == "user")
        last = max(at for at, one in enumerate(messages) if one["role"] == "user")
        left = plans.get(asked, [])[(len(messages) - last) // 2 :]
        if not left or slips(asked[-1], 7):
            return "Done."
        call = ast.parse(left[0], mode="eval").body
        known = {tool["function"]["name"]: tool["function"]["parameters"]["properties"] for tool in body["tools"]}
        arguments = dict(zip(known.get(call.func.id, ()), map(ast.literal_eval, call.args), strict=False))
        return call.func.id, arguments | {one.arg: ast.literal_eval(one.value) for one in call.keywords}

    return reply


def tau2(samples):
    """The user names the task and then stops. The agent takes the task's true actions, or in some tasks none."""
    by_scenario = {sample.input[0].text: str(sample.id) for sample in samples}
    criteria = {str(sample.id): sample.metadata["task"]["evaluation_criteria"] for sample in samples}

    def reply(body):
        messages = body["messages"]
        if body["model"] == "other":
            return "###STOP###" if len(messages) > 2 else f"Task {by_scenario[text_of(messages[0])]}"
        name = text_of(messages[1]).split()[1]
        left = (criteria[name]["actions"] or [])[(len(messages) - 2) // 2 :]
        if left and not slips(name, 2):
            return left[0]["name"], left[0]["arguments"]
        return " ".join(["Done.", *(criteria[name]["communicate_info"] or ())])

    return reply


def short_airline_tasks(folder):
    """Inspect takes seconds of CPU for each of tau2's tool calls, so these tasks need one call, which changes data."""
    from inspect_evals.tau2.utils import TAU2_DATA_DIR

    tasks = json.loads((TAU2_DATA_DIR / "domains" / "airline" / "tasks.json").read_text())
    actions = {task["id"]: task["evaluation_criteria"]["actions"] or [] for task in tasks}
    single = [task for task in tasks if len(actions[task["id"]]) == 1]
    chosen = [task for task in single if not actions[task["id"]][0]["name"].startswith(("get_", "transfer_"))]
    Path(folder).mkdir()
    Path(folder, "tasks.json").write_text(json.dumps(chosen[:6]))
    return {"tasks_file_override": f"{folder}/tasks.json"}


CASES = {
    "plain": (f"{TASKS}@plain", {"count": 200}, sums, None),
    "judged": (f"{TASKS}@judged", {}, sums, "grader"),
    "bfcl": ("inspect_evals/bfcl", {"categories": "multi_turn_base"}, bfcl, None),
    "tau2": ("inspect_evals/tau2_airline", short_airline_tasks, tau2, "user"),
}


def response(reply, turn):
    message = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        function = {"name": reply[0], "arguments": json.dumps(reply[1])}
        message |= {"content": "", "tool_calls": [{"id": f"call{turn}", "type": "function", "function": function}]}
    choice = {"index": 0, "message": message, "finish_reason": "stop" if isinstance(reply, str) else "tool_calls"}
    usage = {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13}
    return web.json_response({"id": "1", "model": "scripted", "choices": [choice], "usage": usage})


def sent(bodies):
    """What each request told the model. A grader's prompt holds a random mark, which is left out."""
    told = Counter()
    for body in bodies:
        turns = [(one["role"], re.sub(r"\b[0-9a-f]{8}\b", "", text_of(one))) for one in body["messages"]]
        tools = [
            [tool["function"][key] for key in ("name", "description", "parameters")] for tool in body.get("tools", ())
        ]
        told[zlib.crc32(json.dumps([turns, tools], sort_keys=True).encode())] += 1
    bodies.clear()
    return told


def compare(case, server, folder):
    name, arguments, script, role = CASES[case]
    arguments = arguments(folder) if callable(arguments) else arguments
    limit = 40 if case == "bfcl" else None
    reply = script(list(load_task_spec(name, arguments)[0].dataset))
    server.answer = lambda _: response(reply(server.bodies[-1]), len(server.bodies[-1]["messages"]))
    model, other = (get_model(f"openai-api/own/{one}", base_url=server.url, api_key="x") for one in ("fake", "other"))
    options = {"model_roles": {role: other} if role else None, "display": "none", "ctl_server": False}
    judge = {"name": "openai:other", "base_url": server.url} if role else None
    settings = {"args": arguments, "judge": judge, "cache": False, "limit": limit, "out": f"{folder}/run"}
    started = time.process_time()
    run = ultracat.run(f"inspect:{name}", **server.settings, **settings)
    between, requests = time.process_time(), sent(server.bodies)
    rows = list(map(json.loads, Path(run.folder, "items.jsonl").read_text().splitlines()))
    options["sample_id"] = [row["id"] for row in rows] if limit else None
    [log] = inspect_ai.eval(name, model, task_args=arguments, log_dir=f"{folder}/own", **options)
    ended, own_requests = time.process_time(), sent(server.bodies)
    own = {str(one.id): value_to_float()(next(iter(one.scores.values())).value) for one in log.samples}
    equal = sum(row["score"] == own[row["id"]] for row in rows)
    print(
        f"{case}: {equal} of {len(own)} items equal, {sum(own.values()):g} right; "
        f"{(requests & own_requests).total()} of {own_requests.total()} requests equal; "
        f"CPU {between - started:.1f} s through the bridge, {ended - between:.1f} s in Inspect",
        flush=True,
    )
    return equal == len(own) and run.complete


if __name__ == "__main__":
    with FakeServer() as server, tempfile.TemporaryDirectory() as scratch:
        agreed = [compare(case, server, f"{scratch}/{case}") for case in sys.argv[1:] or CASES]
    sys.exit(not all(agreed))
