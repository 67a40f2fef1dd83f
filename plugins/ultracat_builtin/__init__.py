"""UltraCAT's own components. They register as any plugin does, and use only the public API."""

from importlib import resources
from pathlib import Path

from ultracat import Register, hookimpl


def _classes(register: Register, package: str, **classes: str) -> None:
    for name, where in classes.items():
        register(name, f"{__name__}.{package}.{where}")


def _files(register: Register, package: str, pattern: str) -> None:
    for path in Path(str(resources.files(f"{__name__}.{package}"))).glob(pattern):
        register(path.stem, path)


@hookimpl
def ultracat_benchmarks(register: Register) -> None:
    _files(register, "datasets_cfg", "*.yaml")


@hookimpl
def ultracat_templates(register: Register) -> None:
    _files(register, "prompts", "*.jinja")


@hookimpl
def ultracat_loaders(register: Register) -> None:
    _classes(register, "datasets", hub="hub:Hub", jsonl="jsonl:JsonLines", demo="demo:Demo")


@hookimpl
def ultracat_strategies(register: Register) -> None:
    _classes(
        register,
        "strategies",
        fixed_shots="shots:FixedShots",
        random_shots="shots:RandomShots",
        leaderboard_shots="shots:LeaderboardShots",
    )


@hookimpl
def ultracat_postprocessors(register: Register) -> None:
    _classes(
        register,
        "postprocessors",
        reasoning="model_level:Reasoning",
        chat_wrapper="model_level:ChatWrapper",
        number="number:Number",
        letter="letter:Letter",
        regex="text:Regex",
        first_line="text:FirstLine",
    )


@hookimpl
def ultracat_metrics(register: Register) -> None:
    _classes(
        register,
        "metrics",
        exact_match="matching:ExactMatch",
        acc="likelihood:Accuracy",
        acc_norm="likelihood:NormalisedAccuracy",
        mc1="likelihood:Mc1",
        mc2="likelihood:Mc2",
    )


@hookimpl
def ultracat_selectors(register: Register) -> None:
    _classes(
        register,
        "selectors",
        all="sampling:All",
        random="sampling:Random",
        stratified="stratified:Stratified",
        targeted="banked:Targeted",
        sampled="banked:Sampled",
        fisher="classical:Fisher",
        auto="auto:Auto",
    )


@hookimpl
def ultracat_backends(register: Register) -> None:
    _classes(
        register,
        "backends",
        hf="hf.backend:HuggingFace",
        vllm="vllm.backend:Vllm",
        openai="openai.backend:OpenAI",
        ultracat="remote.service:ServiceClient",
        ultraeval="remote.ultraeval:UltraEval",
    )
