"""The vllm back end under faults of the engine. tests/perf/vllm_agreement.py checks it against real vLLM."""

import asyncio
import itertools
from pathlib import Path

import pytest
import transformers

import ultracat
from serving import alive
from support import ROOT, rows_of
from ultracat import LikelihoodRequest, UserError
from ultracat_builtin.backends.vllm.backend import Vllm

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def expected(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "faulty_vllm"))
    monkeypatch.syspath_prepend(ROOT / "tests" / "faulty_vllm")
    from vllm.v1.engine.async_llm import score

    encode = transformers.AutoTokenizer.from_pretrained(SMOL).encode

    def sums(prompt, options):
        tails = (encode(prompt + option)[len(encode(prompt)) - 1 :] for option in options)
        return [sum(itertools.starmap(score, itertools.pairwise(tail))) for tail in tails]

    return sums


@pytest.mark.parametrize("fault", [None, "wrong cache"])
def test_the_prefix_cache_is_used_only_where_it_scores_rightly(expected, fault):
    prompt, options = "Question: What is it?\nAnswer:", (" A", " B", " It is so", " It is not", " A")

    async def ask():
        backend = Vllm(name=SMOL, engine_args={"fault": fault})
        await backend.open()
        await backend.load(0)
        before = backend._engine.llm.calls
        return await backend.likelihood(LikelihoodRequest(prompt, options)), backend._engine, before

    reply, engine, before = asyncio.run(ask())
    assert list(reply.logprobs) == expected(prompt, options)
    assert (engine.scores_from_cache, engine.llm.calls - before) == (fault is None, 2)


def test_a_run_starts_the_service_on_every_gpu_survives_its_engine_and_stops_it(expected, monkeypatch, capfd):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    model = {"name": f"vllm:{SMOL}", "gpus_per_worker": 2, "engine_args": {"fault": "dies once"}}
    run = ultracat.run("demo", model=model, limit=30, progress=False)
    assert run.complete and Path("died").exists() and not capfd.readouterr().out
    assert all(row["logprobs"] == expected(row["prompt"], row["options"]) for row in rows_of(run.folder).values())
    loads = list(ultracat.read_jsonl(Path("loads")))
    assert {(load["visible"], load["tensor_parallel_size"]) for load in loads} == {("4,5", 2), ("6,7", 2)}
    assert not any(alive(load["pid"]) or load["trust_remote_code"] for load in loads)

    Path("loads").unlink()
    assert ultracat.run("demo", model=model, limit=30, progress=False).cache_hits == 30
    assert not Path("loads").exists()


def test_a_run_says_why_the_model_did_not_load(expected):
    with pytest.raises(UserError, match="no memory for the cache"):
        ultracat.run("demo", model={"name": f"vllm:{SMOL}", "engine_args": {"fault": "load"}}, progress=False)
