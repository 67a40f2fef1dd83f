"""Compares a back end's answers about drawn pictures with those of transformers' own `generate` and forward pass.

    python tests/perf/vision_agreement.py BACKEND:MODEL [CASES [OPTIONS_AS_JSON]]

It exits with 1 if they disagree. On a CPU in float32, with five prompts of up to two images, all replies were equal.
The log-likelihoods of SmolVLM-256M-Instruct, at one tile for a picture, were within 4e-5 in `hf`. In `vllm` they were
within 5e-5: on a third party's CPU build of vLLM 0.32, and for three prompts with the Python code of 0.36 on that
build's kernels. Tiny random LLaVA, Gemma 3 and Qwen2-VL models in `hf` were within 4e-6.
"""

import asyncio
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from drawn_images import drawn
from ultracat import GenerationRequest, Image, LikelihoodRequest, Message
from ultracat.components.building import build_backend
from ultracat.components.options import Choice
from vision_support import Reference

OPTIONS = (" Red", " Blue", " It is green.")


def cases():
    red, blue, green = Image(drawn("red")), Image(drawn("blue", "rectangle", 200)), Image(drawn("green", kind="JPEG"))
    yield (Message("user", (red, "Describe the picture.")),)
    yield (Message("user", (blue, "Describe the picture.")),)
    yield (Message("user", ("First ", green, " and then ", red, ". What colour is the first?")),)
    yield Message("user", (red, "Colour?")), Message("assistant", "Red"), Message("user", (blue, "Colour?"))
    yield (Message("user", "What colour is grass?"),)


async def main(spec, count="5", options="{}"):
    backend = build_backend(Choice(name=spec, dtype="float32", **json.loads(options)))
    reference = Reference(spec.partition(":")[2])
    await backend.open()
    agreed = True
    try:
        for prompt in list(cases())[: int(count)]:
            reply = await backend.generate(GenerationRequest(prompt, 16))
            text, tokens = reference.generate(prompt, 16)
            scored = await backend.likelihood(LikelihoodRequest(prompt, OPTIONS))
            pairs = zip(scored.logprobs, reference.logprobs(prompt, OPTIONS), strict=True)
            gap = max(abs(ours - theirs) for ours, theirs in pairs)
            same = (reply.text, reply.prompt_tokens) == (text, tokens)
            print(f"{'equal' if same else f'differs from {text!r}'}: {reply.text!r}, {tokens} tokens, gap {gap:.1e}")
            agreed &= same and gap < 1e-2
    finally:
        await backend.close()
    return agreed


if __name__ == "__main__":
    sys.exit(not asyncio.run(main(*sys.argv[1:])))
