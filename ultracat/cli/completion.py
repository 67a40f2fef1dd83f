"""Shell completion: the script for each shell, and what each argument offers."""

import logging
import os
from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem, get_completion_class

_SHELLS = ("bash", "zsh", "fish")


@click.command(short_help="Print the script for shell completion.")
@click.argument("shell", type=click.Choice(_SHELLS))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, benchmarks, back ends and paths in SHELL.

    \b
    Examples, for the startup file of bash 4.4 or later, zsh (after compinit) or fish:
      eval "$(ultracat completion bash)"
      eval "$(ultracat completion zsh)"
      ultracat completion fish | source
    """
    writer = get_completion_class(shell)
    assert writer is not None
    click.echo(writer(context.find_root().command, {}, "ultracat", "_ULTRACAT_COMPLETE").source())


class _Completed(click.types.StringParamType):
    """A parameter that accepts any text. It completes to the names that match, or else to paths."""

    def __init__(self, names: Callable[[], Iterable[str]], paths: bool = True) -> None:
        self._names = names
        self._paths = paths

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        # A warning about a plugin would land in the middle of the line being typed.
        logging.disable()
        names = set(self._names())
        # Bash splits words at a colon, and replaces only what follows it.
        if os.environ.get("_ULTRACAT_COMPLETE") == "bash_complete":
            words = os.environ["COMP_WORDS"].split()[: int(os.environ["COMP_CWORD"])]
            if incomplete == ":" or words[-1:] == [":"]:
                benchmark = words[-1 if incomplete == ":" else -2]
                names, incomplete = set(_protocols(benchmark)), incomplete.removeprefix(":")
        elif ":" in incomplete:
            benchmark = incomplete.partition(":")[0]
            names |= {f"{benchmark}:{protocol}" for protocol in _protocols(benchmark)}
        fitting = [CompletionItem(name) for name in sorted(names) if name.startswith(incomplete)]
        if fitting or not self._paths:
            return fitting
        return [CompletionItem(incomplete, type="file")]


def _kinds() -> list[str]:
    from ultracat.registry import KINDS

    return list(KINDS)


def _names(*kinds: str) -> list[str]:
    from ultracat.registry import installed

    return [entry.name for kind in kinds for entry in installed().entries(kind)]


def _protocols(benchmark: str) -> list[str]:
    from ultracat.benchmarks.lookup import find_benchmark

    return list(find_benchmark(benchmark)[0].protocols) if benchmark in _names("benchmarks") else []


_PATHS = _Completed(tuple)
_BENCHMARKS = _Completed(lambda: _names("benchmarks"))
# With two offers for each, the shell stops after the colon and adds no space.
_MODELS = _Completed(lambda: (f"{name}:{rest}" for name in _names("backends") for rest in ("", "NAME")), paths=False)
_BY_OPTION = {
    "--model": _MODELS,
    "--judge": _MODELS,
    "--benchmark": _BENCHMARKS,
    "--selector": _Completed(lambda: _names("selectors"), paths=False),
}
# These complete a command's first argument.
_BY_COMMAND = {
    "run": _Completed(lambda: _names("benchmarks", "suites")),
    "list": _Completed(lambda: [*_kinds(), "plugins"], paths=False),
    "show": _Completed(lambda: ["settings", *_names(*_kinds())]),
    **dict.fromkeys(("score", "duel", "audit", "review"), _BENCHMARKS),
}


def offer_completions(group: click.Group) -> None:
    for name, command in group.commands.items():
        first = next((one for one in command.params if isinstance(one, click.Argument)), None)
        for parameter in command.params:
            if parameter.type is click.STRING:
                completed = _BY_COMMAND.get(name) if parameter is first else _BY_OPTION.get(parameter.opts[-1])
                parameter.type = completed or _PATHS
