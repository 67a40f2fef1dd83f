import json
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
        facts = {"pid": os.getpid(), "visible": os.environ.get("CUDA_VISIBLE_DEVICES"), **vars(arguments)}
        with Path("loads").open("a") as file:
            print(json.dumps(facts), file=file)
        print("vLLM logs to stdout")
        if engine.fault == "load":
            raise ValueError("no memory for the cache")
        return engine

    def shutdown(self):
        pass

    async def generate(self, tokens, parameters, name):
        self.calls += 1
        if self.fault == "dies once" and self.calls == 6 and not Path("died").exists():
            Path("died").touch()
            self.errored = True
            raise RuntimeError("the engine is dead")
        cached = getattr(parameters, "prompt_logprob_start", 0)
        shift = bool(cached and self.fault == "wrong cache")
        places = [
            {tokens[at]: SimpleNamespace(logprob=score(tokens[at - 1 - shift], tokens[at]))} if at > cached else None
            for at in range(len(tokens))
        ]
        last = {token: SimpleNamespace(logprob=score(tokens[-1], token)) for token in parameters.logprob_token_ids}
        reply = SimpleNamespace(finish_reason="length", logprobs=[last])
        yield SimpleNamespace(outputs=[reply], prompt_logprobs=places, num_cached_tokens=cached)
