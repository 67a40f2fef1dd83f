from dataclasses import replace

from ultracat import Program, Verdict
from ultracat_builtin.sandboxes.best import Best

_SECONDS = 2.0


# Isolation is easy to get wrong, so this one leaves it to the default sandbox and only lowers the limits.
class Brief(Best):
    """The default sandbox, with two seconds on the CPU and two asleep."""

    async def run(self, program: Program) -> Verdict:
        cpu, sleep = min(program.cpu_seconds, _SECONDS), min(program.sleep_seconds, _SECONDS)
        return await super().run(replace(program, cpu_seconds=cpu, sleep_seconds=sleep))
