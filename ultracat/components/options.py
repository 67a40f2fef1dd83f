"""Typed options: one definition validates YAML, `--set` and Python, and feeds `ultracat show`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import to_jsonable_python

from ultracat.errors import UserError, unknown


class Options(BaseModel):
    """The base of all components and settings. Each field is an option, and a misspelt option is refused."""

    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(unknown("option", str(key), cls.model_fields))
        return data

    def unsafe_options(self) -> set[str]:
        """Names the options with which a stranger's run folder could run code or reach a server."""
        return set()


class Choice(BaseModel):
    """A component picked by name, with its options. It is written as `number` or `{name: number, ...}`."""

    model_config = ConfigDict(extra="allow", defer_build=True)
    name: str
    # A model given as a Python object. It is never written down.
    in_memory: Any = Field(None, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and "name" not in data:
            raise ValueError(f"name the one that has the option {', '.join(map(str, data))}")
        return {"name": data} if isinstance(data, str) else data

    @property
    def options(self) -> dict[str, Any]:
        return {**(self.model_extra or {}), **({} if self.in_memory is None else {"in_memory": self.in_memory})}


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _comma_separated(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else _one_or_many(value)


Texts = Annotated[list[str], BeforeValidator(_one_or_many)]
Paths = Annotated[list[Path], BeforeValidator(_one_or_many)]
Names = Annotated[list[str], BeforeValidator(_comma_separated)]
Numbers = Annotated[list[int], BeforeValidator(_comma_separated)]
Choices = Annotated[list[Choice], BeforeValidator(_comma_separated)]

Model = TypeVar("Model", bound=BaseModel)


def defaults_of(options: type[Options]) -> dict[str, Any]:
    """Returns the default of each option that has a fixed one, as JSON values."""
    # Any other factory may read the environment, so its value is no constant.
    constant = (None, list, dict, tuple)
    values = {
        name: field.get_default(call_default_factory=True)
        for name, field in options.model_fields.items()
        if not field.is_required() and field.default_factory in constant
    }
    as_json: dict[str, Any] = to_jsonable_python(values, serialize_unknown=True)
    return as_json


def validate(model: type[Model], data: Any, where: str) -> Model:
    """Builds `model`, or raises a UserError that names the option. It quotes no value, as one may be a key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        option = ".".join(str(part) for part in first["loc"])
        cause = first["msg"].removeprefix("Value error, ")
        raise UserError(": ".join(part for part in (where, option, cause) if part)) from None
