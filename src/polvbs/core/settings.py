"""Frozen, typed settings, and errors that name the key at fault and the nearest valid one."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from polvbs.core.errors import InputError


class Settings(BaseModel):
    """Base of all settings. The docstring under a field is its comment in `polvbs init`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, about: ValidationInfo) -> Any:
        annotation = cls.model_fields[about.field_name or ""].annotation
        if isinstance(value, bool) and bool not in _parts(annotation):
            raise ValueError("it is not a switch")
        return value


Kind = TypeVar("Kind", bound=Settings)
_RANKS = {"extra_forbidden": 0, "literal_error": 2, "float_parsing": 3}


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that is most like `word`."""
    by_lower = {choice.lower(): choice for choice in choices}
    return by_lower[difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0)[0]]


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    """Refuse a name that is none of `choices`."""
    if given not in choices:
        raise InputError(
            f"Unknown {what} {given!r}; the nearest is '{nearest(str(given), choices)}'. "
            f"Choose from {', '.join(choices)}."
        )


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _tables(annotation: Any) -> list[type[Settings]]:
    classes = (p for p in _parts(annotation) if get_origin(p) is None and isinstance(p, type))
    return [c for c in classes if issubclass(c, Settings)]


def _walk(kind: type[Settings], location: tuple[int | str, ...]) -> tuple[str, Any]:
    """The dotted name of a place in the settings, and the type of the last valid key on it."""
    name, annotation = "", kind
    for step in location:
        fields: dict[Any, Any] = {
            key: field for table in _tables(annotation) for key, field in table.model_fields.items()
        }
        if step in fields:
            name, annotation = f"{name}.{step}", fields[step].annotation
        elif isinstance(step, int):
            name += f"[{step + 1}]"
        elif any(get_origin(part) is dict for part in _parts(annotation)):
            name += f".{step}"
    return name.lstrip("."), annotation


def _all_keys(kind: type[Settings]) -> Iterator[str]:
    for key, field in kind.model_fields.items():
        yield key
        for table in _tables(field.annotation):
            yield from (f"{key}.{inner}" for inner in _all_keys(table))


def _explain(kind: type[Settings], problem: Mapping[str, Any]) -> str:
    if problem["type"] == "extra_forbidden":
        *parents, key = problem["loc"]
        table, annotation = _walk(kind, tuple(parents))
        prefix = f"{table}." if table else ""
        siblings = [name for owner in _tables(annotation) for name in owner.model_fields]
        misplaced = [name for name in _all_keys(kind) if name.rpartition(".")[2] == key]
        best = misplaced[0] if misplaced else prefix + nearest(key, siblings)
        return f"unknown key '{prefix}{key}'; the nearest valid key is '{best}'."
    name, annotation = _walk(kind, problem["loc"])
    if problem["type"] == "missing":
        return f"the key '{name}' is missing."
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if isinstance(problem["input"], Mapping):
        return f"in '{name}': {reason}." if name else f"{reason}."
    choices = [
        choice
        for part in _parts(annotation)
        if get_origin(part) is Literal
        for choice in get_args(part)
        if isinstance(choice, str)
    ]
    if choices and problem["type"] == "literal_error":
        best = nearest(str(problem["input"]), choices)
        reason = f"{reason}; the nearest valid value is '{best}'"
    return f"bad value {problem['input']!r} for '{name}': {reason[0].lower()}{reason[1:]}."


def parse(kind: type[Kind], values: Mapping[str, Any], source: str) -> Kind:
    """Settings from plain values. `source` names where they came from, for the error."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also makes its proper name missing; the misspelling is the cause.
        # Of the alternatives of a union, a number out of range says more than a wrong word.
        first = min(error.errors(), key=lambda problem: _RANKS.get(problem["type"], 1))
        raise InputError(f"{source}: {_explain(kind, first)}") from None


def changed(settings: Kind, source: str, **values: Any) -> Kind:
    """A checked copy with new values. One that is None changes nothing."""
    given = {key: value for key, value in values.items() if value is not None}
    if not given:
        return settings
    checked = parse(type(settings), dict(settings) | given, source)
    return settings.model_copy(update={key: getattr(checked, key) for key in given})
