"""The `ultracat` command. Each module imports the engine only when its command runs."""

import gc
import logging
import signal
import sys
import warnings

import click

from ultracat.cli.agreement import agreement
from ultracat.cli.audit import audit
from ultracat.cli.calibrate import calibrate
from ultracat.cli.compare import compare
from ultracat.cli.completion import completion, offer_completions
from ultracat.cli.diagnose import diagnose
from ultracat.cli.duel import duel
from ultracat.cli.importing import import_logs
from ultracat.cli.listing import list_components
from ultracat.cli.new_plugin import new_plugin
from ultracat.cli.report import report
from ultracat.cli.review import review
from ultracat.cli.run import run
from ultracat.cli.score import score
from ultracat.cli.serve import serve
from ultracat.cli.show import show
from ultracat.cli.simulate import simulate
from ultracat.errors import ResultWarning, UserError
from ultracat.version import __version__

_NAMED_ONCE = {"--model", "--judge", "--bank", "--base-url", "--price", "--exclude"}


@click.group(
    commands=[
        run,
        score,
        compare,
        duel,
        diagnose,
        report,
        review,
        audit,
        agreement,
        import_logs,
        calibrate,
        simulate,
        serve,
        list_components,
        show,
        new_plugin,
        completion,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__)
def ultracat() -> None:
    """Evaluate language models, on whole benchmarks or adaptively.

    \b
    Examples:
      ultracat list benchmarks
      ultracat run gsm8k --model openai:gpt-4o --adaptive
    """
    # Each command prints its warnings itself, under its table.
    click.get_current_context().with_resource(warnings.catch_warnings(action="ignore", category=ResultWarning))


def _only_one(context: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
    if len(set(values)) > 1:
        raise click.UsageError(f"{option.opts[0]} is given {len(values)} times, and this command takes one.")
    return values[0] if values else None


def _refuse_repeats(group: click.Group) -> None:
    """By itself click keeps the last value of a repeated option, and so would measure less than was asked for."""
    for command in group.commands.values():
        for option in command.params:
            if option.opts[0] in _NAMED_ONCE and not option.multiple:
                option.multiple, option.callback = True, _only_one


offer_completions(ultracat)
_refuse_repeats(ultracat)


def main() -> None:
    log = logging.getLogger("ultracat")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # A scheduler's SIGTERM gets the same clean stop as Ctrl-C.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # At Python's own threshold of 700, searching for cycles takes up to a sixth of the time of imports and loading.
    gc.set_threshold(20_000)
    try:
        ultracat(prog_name="ultracat")
    except (UserError, OSError) as error:
        from ultracat.display.console import say

        say(f"Error: {error}", "red")
        for note in getattr(error, "__notes__", ()):
            say(note)
        sys.exit(2)
    finally:
        # With torch loaded, Python's last search for cycles would take most of a second.
        gc.freeze()
