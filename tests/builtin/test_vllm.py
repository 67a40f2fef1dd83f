"""The vllm back end under faults of the engine. tests/perf/vllm_agreement.py checks it against real vLLM."""

import asyncio
import functools
import itertools
import os
import signal
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
import transformers
from safetensors.numpy import save_file

import ultracat
from serving import alive
from support import ROOT, rows_of
from ultracat import GenerationRequest, LikelihoodRequest, Message, UserError
from ultracat_builtin.backends.vllm.backend import Vllm

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@functools.cache
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMOL)


@pytest.fixture
def expected(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "faulty_vllm"))
    monkeypatch.syspath_prepend(ROOT / "tests" / "faulty_vllm")
    from vllm.v1.engine.async_llm import score

    encode = tokenizer().encode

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


def answer(request, **options):
    async def ask():
        backend = Vllm(name=SMOL, **options)
        await backend.open()
        await backend.load(0)
        return await (backend.generate if isinstance(request, GenerationRequest) else backend.likelihood)(request)

    return asyncio.run(ask())


def test_more_options_than_one_request_takes(expected):
    words = tokenizer()
    options = tuple(text for text in map(words.decode, range(1000, 2000)) if text.startswith(" "))[:300]
    assert len(options) == 300
    assert list(answer(LikelihoodRequest("Pick:", options)).logprobs) == expected("Pick:", options)


def test_any_number_of_stops_and_none_within_the_reasoning(expected):
    words = tokenizer()
    says = [(token, words.decode(token)) for token in words.encode("<think>a\nb</think>Four! Five")]
    request = GenerationRequest((Message("user", "Hi"),), 99, ("\n", "x", "y", "z", "!"))
    reply = answer(request, engine_args={"says": says})
    assert (reply.text, reply.cut_off) == ("<think>a\nb</think>Four", False)


def test_an_adapter_is_applied_or_refused(expected):
    def save(module):
        save_file({f"base_model.model.{module}.lora_A.weight": np.ones((20, 4))}, "lora/adapter_model.safetensors")

    Path("lora").mkdir()
    Path("lora/adapter_config.json").write_text('{"peft_type": "LORA"}')
    save("model.layers.0.mlp.up_proj")
    request = LikelihoodRequest("Pick:", (" A", " It is"))
    assert list(answer(request, adapter="lora").logprobs) == [2 * one for one in expected("Pick:", request.options)]
    assert next(ultracat.read_jsonl(Path("loads")))["max_lora_rank"] == 32
    with pytest.raises(UserError, match="changes nothing"):
        answer(request, adapter="lora", engine_args={"fault": "skips the adapter"})
    save("lm_head")
    with pytest.raises(UserError, match="cannot apply"):
        answer(request, adapter="lora")


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_run_says_why_the_model_did_not_load(expected):
    with pytest.raises(UserError, match="no memory for the cache"):
        ultracat.run("demo", model={"name": f"vllm:{SMOL}", "engine_args": {"fault": "load"}}, progress=False)


@pytest.mark.slow
def test_a_whole_text_has_every_token_scored_once_through_the_service(expected):
    text = " ".join(f"word {number}" for number in range(40))
    Path("notes.txt").write_text(text)
    run = ultracat.run("notes.txt", model={"name": f"vllm:{SMOL}", "max_length": 16})
    assert rows_of(run.folder)["0"]["logprobs"] == pytest.approx(expected(tokenizer().bos_token, [text]))


@pytest.fixture
def t4(monkeypatch):
    Path("bin").mkdir()
    Path("bin/nvidia-smi").write_text('#!/bin/sh\ncase "$1" in *compute_cap) echo 7.5;; *) echo 0;; esac\n')
    Path("bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


def loaded(**options):
    """Returns the model's description, and the arguments that vLLM got."""

    async def load():
        backend = Vllm(name=SMOL, **options)
        info = await backend.open()
        await backend.load(0)
        return info, list(ultracat.read_jsonl(Path("loads")))[-1]

    return asyncio.run(load())


def test_vllm_chooses_the_type_and_the_identity_names_it(expected, request):
    old_gpu = {"engine_args": {"fault": "no bfloat16"}}
    info, given = loaded()
    assert (given["dtype"], info.identity.split()[1]) == ("auto", "bfloat16")
    with pytest.raises(UserError, match=r"in float16, not in bfloat16\. Give --set model\.dtype=float16"):
        loaded(**old_gpu)
    request.getfixturevalue("t4")
    info, given = loaded(**old_gpu)
    assert (given["dtype"], info.identity.split()[1]) == ("auto", "float16")
    assert loaded(dtype="float32", **old_gpu)[1]["dtype"] == "float32"


@pytest.mark.slow
def test_a_run_on_an_old_gpu_records_float16(expected, t4):
    run = ultracat.run("demo", model={"name": f"vllm:{SMOL}", "engine_args": {"fault": "no bfloat16"}}, limit=3)
    assert run.complete and ' float16"' in Path(run.folder, "run.json").read_text()


def test_rope_scaling_reaches_vllm_and_the_window_follows(expected):
    plain = loaded()[0]
    info, given = loaded(rope_parameters={"rope_type": "yarn", "factor": 4}, engine_args={"hf_overrides": {"x": 1}})
    rope = {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 8192, "rope_theta": 100_000}
    assert given["hf_overrides"] == {"x": 1, "rope_parameters": rope, "max_position_embeddings": 32768}
    assert (plain.window, info.window, given["max_model_len"]) == (8191, 32767, 32768)
    assert info.identity != plain.identity


@pytest.mark.parametrize(
    "arguments",
    [
        {"max_model_len": 99_999},
        {"rope_scaling": {"factor": 4}},
        {"hf_overrides": {"text_config": {"rope_parameters": {"factor": 4}}}},
        {"hf_overrides": {"max_position_embeddings": 99_999}},
    ],
)
def test_the_context_cannot_be_changed_behind_the_run(arguments):
    with pytest.raises(ValueError, match=r"model\.rope_parameters"):
        Vllm(name=SMOL, engine_args=arguments)


@pytest.mark.slow
def test_a_killed_engine_leaves_no_shared_files_and_those_of_others_stay(expected):
    tag = uuid.uuid4().hex
    own = [Path(f"/dev/shm/{name}") for name in (f"vllm_offload_{tag}.mmap.1", f"{tag}-tp:0-[0-1]-cpushm_0")]
    weights, anothers = Path(f"/dev/shm/{tag}.safetensors"), Path(f"/dev/shm/vllm_offload_{tag}2.mmap")
    try:
        for path in (*own, weights, anothers):
            path.write_bytes(b"0")
        with ultracat.Service({"name": f"vllm:{SMOL}", "engine_args": {"maps": list(map(str, (*own, weights)))}}):
            assert own[0].exists()
            os.kill(next(ultracat.read_jsonl(Path("loads")))["pid"], signal.SIGKILL)
            deadline = time.monotonic() + 20
            while any(map(Path.exists, own)) and time.monotonic() < deadline:
                time.sleep(0.05)
        assert [path.exists() for path in (*own, weights, anothers)] == [False, False, True, True]
    finally:
        for path in (*own, weights, anothers):
            path.unlink(missing_ok=True)
