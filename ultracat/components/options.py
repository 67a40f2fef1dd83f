"""Typed options: one definition validates YAML, `--set` and Python, and feeds `ultracat show`."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ultracat.errors import UserError, unknown


class Options(BaseModel):
    """Fields are options. An unknown one is refused with the nearest match."""

    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(unknown("option", str(key), cls.model_fields))
        return data


class Choice(BaseModel):
    """A component picked by name: `number`, or `{name: number, ...}` with its options."""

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
Names = Annotated[list[str], BeforeValidator(_comma_separated)]
Numbers = Annotated[list[int], BeforeValidator(_comma_separated)]
Choices = Annotated[list[Choice], BeforeValidator(_comma_separated)]

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], data: Any, where: str) -> Model:
    """Build `model`, or raise a UserError that names the option. Values stay out: they may be keys."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        option = ".".join(str(part) for part in first["loc"])
        cause = first["msg"].removeprefix("Value error, ")
        raise UserError(": ".join(part for part in (where, option, cause) if part)) from None
