"""How a YAML mapping with known keys is read into a pydantic model.

A problem does not stop the reading. It is added to a list, which is pydantic's validation context,
and the key whose value could not be read holds None.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from functools import partial
from typing import Any, ClassVar, Self, cast

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    ValidationInfo,
    create_model,
    model_validator,
)
from pydantic_core import core_schema

from qrun.runner.core.errors import Location, Problem, quote, unknown
from qrun.runner.suite import schema
from qrun.runner.suite.nodes import MappingNode, Node, Reader, Text, collect_into, mapping
from qrun.runner.suite.sweeps import read_sweep

type Problems = list[Problem]
# The reader of a value that has parts. It adds a bad part's problem to the list and goes on.
type CompoundReader[Value] = Callable[[Node, Problems], Value]


def compound_key[Value](
    read: CompoundReader[Value],
    *,
    description: str,
    json_schema: schema.Schema | None = None,
    written_as: Any = Any,
    default: Value | None = None,
) -> Value | None:
    """Declares a field of a `Section`. Its return type makes mypy check the field against `read`.

    The JSON Schema describes what is written, not what it is read into. Give it as `json_schema`,
    or name the models that describe it in `written_as`.
    """

    def validate(node: Node, info: ValidationInfo[Problems]) -> Value | None:
        with collect_into(info.context):
            return read(node, info.context)
        return None

    def validator(_: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            validate, json_schema_input_schema=handler.generate_schema(written_as)
        )

    field: Any = Field(default, description=description, json_schema_extra=json_schema)
    field.metadata.append(GetPydanticSchema(validator))
    return cast(Value | None, field)


def simple_key[Value](
    read: Reader[Value],
    *,
    description: str,
    json_schema: schema.Schema | None = schema.SCALAR,
    default: Value | None = None,
) -> Value | None:
    """Declares a field of a `Section` whose reader stops at the first problem."""
    return compound_key(
        lambda node, _: read(node),
        description=description,
        json_schema=json_schema,
        default=default,
    )


class Section(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})
    key_noun: ClassVar[str] = "key"  # what messages call its keys
    # Where each group of keys belongs, to say so when one is written in the wrong section.
    homes: ClassVar[Mapping[str, Collection[str]]] = {}
    _node: MappingNode

    @property
    def location(self) -> Location:
        return self._node.location

    @property
    def has_unknown_keys(self) -> bool:
        return len(self._node) > len(self.model_fields_set)

    def written(self) -> dict[Text, Any]:
        """The keys that were given, in the order written, with their values."""
        return {key: getattr(self, key) for key in self._node if key in self.model_fields_set}

    @classmethod
    def read(cls, node: Node, problems: Problems) -> Self:
        return cls.model_validate(mapping(node, f"a mapping of {cls.key_noun}s"), context=problems)

    @classmethod
    def read_many(cls, node: Node, problems: Problems) -> list[Self]:
        read_one = partial(cls.read, problems=problems)
        return list(read_sweep(node, read_one, problems, takes_ranges=False))

    @classmethod
    def read_written(cls, node: Node, problems: Problems) -> dict[Text, Any]:
        return cls.read(node, problems).written()

    @classmethod
    def _unknown_key(cls, key: Text) -> Problem:
        for home, keys in cls.homes.items():
            if key in keys:
                return Problem(key.location, f"{quote(key)} belongs {home}")
        return Problem(key.location, unknown(cls.key_noun, key, cls.model_fields))

    @model_validator(mode="wrap")
    @classmethod
    def _check_keys(
        cls, node: MappingNode, validate: Callable[[Any], Self], info: ValidationInfo
    ) -> Self:
        problems = cast(Problems, info.context)
        problems += [cls._unknown_key(key) for key in node if key not in cls.model_fields]
        section = validate({str(key): value for key, value in node.items()})
        section._node = node
        return section


def section_for(record: type, key_noun: str) -> type[Section]:
    """The section that reads one of the dataclasses in settings.py.

    They are not models themselves because workers use them, and do not import pydantic.
    """
    definitions: dict[str, Any] = {
        item.name: (item.type, simple_key(**item.metadata, default=item.default))
        for item in fields(record)
    }
    section = create_model(record.__name__, __base__=Section, **definitions)
    section.key_noun = key_noun
    return section
