"""Reads a function's type hints and docstring as schemas, and calls it with arguments of the declared types."""

import inspect
import sys
import typing
from collections.abc import Callable, Set
from functools import partial
from inspect import Parameter
from types import GeneratorType, GenericAlias
from typing import Annotated, Any, cast

import docstring_parser
from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema, to_json

from ._errors import InvalidArguments

if sys.version_info >= (3, 14):
    from annotationlib import Format

    _signature_of = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature_of = inspect.signature

BYTES = ConfigDict(val_json_bytes="base64", ser_json_bytes="base64")


class Signature:
    def __init__(self, name: str, function: Callable[..., Any], written: Callable[..., Any], fixed: Set[str]) -> None:
        self._function = function
        parameters = [each for each in _signature_of(function).parameters.values() if each.name not in fixed]
        if any(each.kind is Parameter.VAR_POSITIONAL for each in parameters):
            raise TypeError(f"`{name}` takes `*args`, but a tool's arguments have names")
        # Fields are numbered, because a parameter may have a name that a model keeps for itself.
        self._fields = {
            f"field{i}": each for i, each in enumerate(parameters) if each.kind is not Parameter.VAR_KEYWORD
        }
        self._positional = [field for field, each in self._fields.items() if each.kind is Parameter.POSITIONAL_ONLY]
        self._keywords = {field: each.name for field, each in self._fields.items() if field not in self._positional}
        # Any other default is left to the function, since Pydantic would copy it.
        self._always_passed = {field for field, each in self._fields.items() if isinstance(each.default, FieldInfo)}
        rest = next((each.name for each in parameters if each.kind is Parameter.VAR_KEYWORD), None)
        self._fixed = fixed

        routine = written if inspect.isroutine(written) else type(written).__call__
        docstring = docstring_parser.parse(routine.__doc__ or inspect.getdoc(written) or "")
        self.description = _description(docstring)
        described = {each.arg_name: each.description for each in docstring.params}
        try:
            hints = {each.name: _resolve(each.annotation, routine) for each in parameters}
            fields: dict[str, Any] = {
                field: _field(each, hints[each.name], described.get(each.name)) for field, each in self._fields.items()
            }
            if rest:
                fields["__pydantic_extra__"] = (GenericAlias(dict, (str, hints[rest])), Field(init=False))
            self._model = create_model(name, __config__=BYTES | {"extra": "allow" if rest else "forbid"}, **fields)
            self.input_schema = self._model.model_json_schema(schema_generator=_Schemas)
        except (NameError, PydanticUserError) as error:
            raise TypeError(f"the parameters of `{name}` cannot be described as JSON: {error}") from error
        self.input_schema.pop("title", None)
        self.output_schema = _output_schema(routine)

    def call(self, arguments: dict[str, Any]) -> Any:
        try:
            # As JSON, so that a strict model takes text for a date.
            given = self._model.__pydantic_validator__.validate_json(to_json(arguments))
        except ValidationError as error:
            problems = (f"`{'.'.join(map(str, each['loc']))}`: {each['msg']}" for each in error.errors())
            raise InvalidArguments(f"invalid arguments: {'; '.join(problems)}") from None
        values, passed = vars(given), given.model_fields_set | self._always_passed
        keywords = {name: values[field] for field, name in self._keywords.items() if field in passed}
        if extra := given.model_extra:
            if taken := self._fixed & extra.keys():
                raise InvalidArguments(f"invalid arguments: `{min(taken)}` cannot be given")
            keywords |= extra
        result = self._function(*map(values.get, self._positional), **keywords)
        # A generator's body has yet to run, and belongs on this thread too.
        return list(result) if type(result) is GeneratorType else result


class _Schemas(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def generate(self, schema: core_schema.CoreSchema, mode: JsonSchemaMode = "validation") -> JsonSchemaValue:
        described = super().generate(schema, mode)
        # Pydantic would drop a misspelt key of a nested object, and quietly use the field's default.
        for nested in described.get("$defs", {}).values():
            if mode == "validation" and "properties" in nested:
                nested.setdefault("additionalProperties", False)
        return described

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        described = super().bytes_schema(schema)
        return described | {"format": "base64"} if described.get("format") == "base64url" else described


def _description(docstring: docstring_parser.Docstring) -> str:
    parts = [(docstring.description or "").strip()]
    if docstring.returns and docstring.returns.description:
        parts.append(f"Returns: {docstring.returns.description}")
    return "\n".join(filter(None, parts))


def _resolve(hint: object, routine: Callable[..., Any]) -> Any:
    """One hint at a time, since another may name a type that is imported only for the type checker."""
    if hint is Parameter.empty:
        return Any
    holder = type("Holder", (), {"__annotations__": {"hint": hint}})
    return typing.get_type_hints(holder, getattr(routine, "__globals__", {}), {}, include_extras=True)["hint"]


def _field(parameter: Parameter, hint: Any, description: str | None) -> tuple[Any, object]:
    mark = Field(alias=parameter.name, description=description) if description else Field(alias=parameter.name)
    return Annotated[hint, mark], ... if parameter.default is Parameter.empty else parameter.default


def _output_schema(routine: Callable[..., Any]) -> dict[str, Any] | None:
    """None if the hint says nothing that JSON Schema can, which does not stop the value from being JSON."""
    try:
        hint = _resolve(_signature_of(routine).return_annotation, routine)
        # In a list, since a model would refuse the config.
        adapter = TypeAdapter[Any](cast(Any, GenericAlias(list, hint)), config=BYTES)
        schema = adapter.json_schema(mode="serialization", schema_generator=_Schemas)
    except (NameError, PydanticUserError):
        return None
    return {**schema["items"], **{key: schema[key] for key in schema.keys() & {"$defs"}}}
