"""The interface of isolation for a model's code."""

from abc import ABC

from ultracat.components.options import Options


class Sandbox(Options, ABC):
    pass


class Program:
    pass


class Verdict:
    pass
