import json
import mmap
import os
from pathlib import Path
from types import SimpleNamespace


def score(before, token):
    return -1.0 - (31 * before + token) % 17


class AsyncLLM:
    """`engine_args.fault` names what goes wrong. A token's score depends on the one before it."""

    errored = False

    @classmethod
    def from_engine_args(cls, arguments):
        engine = cls()
        engine.fault, engine.calls = getattr(arguments, "fault", None), 0
        engine.says = getattr(arguments, "says", [])
        own = "float16" if engine.fault == "no bfloat16" else "bfloat16"
        if engine.fault == "no bfloat16" and arguments.dtype == "bfloat16":
            raise ValueError("Bfloat16 is only supported on GPUs with compute capability of at least 8.0")
        engine.model_config = SimpleNamespace(dtype=f"torch.{own if arguments.dtype == 'auto' else arguments.dtype}")
        engine.maps = []
        for path in getattr(arguments, "maps", ()):
            with Path(path).open("r+b") as file:
                engine.maps.append(mmap.mmap(file.fileno(), 0))
        facts = {"pid": os.getpid(), "visible": os.environ.get("CUDA_VISIBLE_DEVICES"), **vars(arguments)}
        with Path("loads").open("a") as file:
            print(json.dumps(facts), file=file)
        print("vLLM logs to stdout")
        if engine.fault == "load":
            raise ValueError("no memory for the cache")
        return engine

    def shutdown(self):
        pass

    async def add_lora(self, request):
        assert Path(request.lora_path, "adapter_config.json").exists()

    def write(self, parameters):
        """`engine_args.says` holds the reply's tokens, each with its text."""
        if len(parameters.stop) > 4:
            raise ValueError("Too many stop strings")
        ends = [at + 1 for at, (_, text) in enumerate(self.says) if text in parameters.stop]
        tokens = [token for token, _ in self.says[: min(ends, default=None)]]
        return SimpleNamespace(finish_reason="stop" if ends else "length", token_ids=tokens)

    async def generate(self, tokens, parameters, name, lora_request=None):
        self.calls += 1
        if parameters.max_tokens > 1:
            yield SimpleNamespace(outputs=[self.write(parameters)], num_cached_tokens=0)
            return
        asked = getattr(parameters, "logprob_token_ids", ())
        if len(asked) > 256:
            raise ValueError("Too many logprob_token_ids")
        factor = 2 if lora_request and self.fault != "skips the adapter" else 1
        if self.fault == "dies once" and self.calls == 6 and not Path("died").exists():
            Path("died").touch()
            self.errored = True
            raise RuntimeError("the engine is dead")
        cached = getattr(parameters, "prompt_logprob_start", 0)
        shift = bool(cached and self.fault == "wrong cache")
        places = [
            {tokens[at]: SimpleNamespace(logprob=factor * score(tokens[at - 1 - shift], tokens[at]))}
            if at > cached
            else None
            for at in range(len(tokens))
        ]
        last = {token: SimpleNamespace(logprob=factor * score(tokens[-1], token)) for token in asked}
        reply = SimpleNamespace(finish_reason="length", logprobs=[last])
        yield SimpleNamespace(outputs=[reply], prompt_logprobs=places, num_cached_tokens=cached)
