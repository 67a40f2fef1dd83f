"""Stands in for vLLM where faults are needed. tests/perf/vllm_agreement.py checks the real one."""

from types import SimpleNamespace

AsyncEngineArgs = SimpleNamespace
