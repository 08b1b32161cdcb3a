"""Settings as they were stored. A request is checked once, when it arrives, and never again."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel


def as_stored[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    """No limit or rule of today's applies, so what an earlier release accepted still reads.

    A field that the model has since dropped is left out, and one that it has gained takes its
    default. That default must therefore mean what the releases without the field did.
    """
    fields = model.model_fields
    known = values.keys() & fields.keys()
    return model.model_construct(
        **{name: _rebuild(fields[name].annotation, values[name]) for name in known}
    )


def _rebuild(annotation: Any, value: Any) -> Any:
    if isinstance(value, dict):
        suited = (model for model in _models(annotation) if _has_tags_of(model, value))
        return as_stored(model, value) if (model := next(suited, None)) else value
    if isinstance(value, list):  # JSON has no tuples
        sequence = tuple if tuple in _types(annotation) else list
        return sequence(_rebuild(annotation, each) for each in value)
    return value


def _types(annotation: Any) -> list[Any]:
    """Every type that the annotation names, at any depth."""
    inner = (each for argument in get_args(annotation) for each in _types(argument))
    return [get_origin(annotation) or annotation, *inner]


@cache
def _models(annotation: Any) -> list[type[BaseModel]]:
    classes = (each for each in _types(annotation) if isinstance(each, type))
    return [each for each in classes if issubclass(each, BaseModel)]


def _has_tags_of(model: type[BaseModel], values: Mapping[str, Any]) -> bool:
    return all(values.get(name, tag) == tag for name, tag in _tags(model).items())


@cache
def _tags(model: type[BaseModel]) -> dict[str, Any]:
    """The fields with one possible value, such as `driver`, which tell a union's members apart."""
    annotations = {name: field.annotation for name, field in model.model_fields.items()}
    return {
        name: get_args(each)[0]
        for name, each in annotations.items()
        if get_origin(each) is Literal and len(get_args(each)) == 1
    }
