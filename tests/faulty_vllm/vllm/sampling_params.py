from types import SimpleNamespace

SamplingParams = SimpleNamespace
RequestOutputKind = SimpleNamespace(FINAL_ONLY=2)
