"""Declared settings and their YAML files.

A class gives each setting's type, unit, range and description. Its default stands in one file
under `config/`, and a user's file states only what differs.
"""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from wavehold.errors import WaveholdError

CONFIG = Path(__file__).parent / "config"
MAX_FILE_BYTES = 100_000


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Number = Annotated[float, BeforeValidator(_no_truth_value)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Triple = tuple[Number, Number, Number]
PositiveTriple = tuple[Positive, Positive, Positive]
PerAxis = tuple[NonNegative, NonNegative, NonNegative, NonNegative, NonNegative, NonNegative]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        is_choice = get_origin(cls.model_fields[str(info.field_name)].annotation) is Literal
        return value.lower() if is_choice and isinstance(value, str) else value


Kind = TypeVar("Kind", bound=Settings)


def setting(description: str, unit: str = "", **limits: Any) -> Any:
    return Field(description=description, json_schema_extra={"unit": unit}, **limits)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise WaveholdError(f"{path}: a settings file may hold {MAX_FILE_BYTES} bytes")
        content = YAML(typ="safe", pure=True).load(path)
    except OSError as error:
        raise WaveholdError(f"{path}: {error.strerror}") from None
    except (YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise WaveholdError(f"{path}{where}: not valid YAML ({problem})") from None
    if not isinstance(content, dict):
        raise WaveholdError(f"{path}: expected lines of 'name: value'")
    return _lower_names(content, path)


def _lower_names(content: dict[Any, Any], path: Path, sections: bool = True) -> dict[str, Any]:
    lowered = {
        str(name).lower(): _lower_names(value, path, False)
        if sections and isinstance(value, dict)
        else value
        for name, value in content.items()
    }
    if len(lowered) < len(content):
        raise WaveholdError(f"{path}: a setting stands twice, in different letter case")
    return lowered


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        # A section whose lines are all commented out reads as None.
        nested = isinstance(value, Mapping | None) and isinstance(base.get(name), Mapping)
        merged[name] = overlay(base[name], value or {}) if nested else value
    return merged


def validate(kind: type[Kind], values: Mapping[str, Any], source: object) -> Kind:
    """Check values against their declaration; the error names `source` and the setting."""
    try:
        return kind.model_validate(values)
    except ValidationError as failure:
        errors = failure.errors()
        error = next((each for each in errors if each["type"] == "extra_forbidden"), errors[0])
    name = ".".join(str(part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        problem = f"unknown setting '{name}'{_suggestion(kind, error['loc'])}"
    else:
        problem = error["msg"].removeprefix("Value error, ")
        if isinstance(error["input"], str | int | float):
            problem += f", got {error['input']!r}"
        problem = f"{name}: {problem}" if name else problem
    raise WaveholdError(f"{source}: {problem}")


def _suggestion(kind: Any, location: tuple[int | str, ...]) -> str:
    for part in location[:-1]:
        kind = kind.model_fields[part].annotation
    known = list(getattr(kind, "model_fields", ()))
    close = difflib.get_close_matches(str(location[-1]), known, n=1)
    return f"; did you mean '{close[0]}'?" if close else f"; known: {', '.join(known)}"


def load(kind: type[Kind], defaults: Path, path: Path | str | None = None) -> Kind:
    values = read_yaml(defaults)
    if path is not None and Path(path) != defaults:
        values = overlay(values, read_yaml(Path(path)))
    return validate(kind, values, path or defaults)


def restore(kind: type[Kind], defaults: Path, values: Mapping[str, Any], source: object) -> Kind:
    """Settings stored in a model or a bag. One that they lack takes its default."""
    return validate(kind, overlay(read_yaml(defaults), values), source)


def changed(settings: Kind, **changes: Any) -> Kind:
    """A checked copy with some settings replaced; a mapping changes part of a section."""
    return validate(type(settings), overlay(settings.model_dump(), changes), "settings")


def find(folder: str, name: str | Path) -> Path:
    """The shipped file of that name under `config/FOLDER`, or else the user's own file."""
    shipped = {path.stem: path for path in sorted((CONFIG / folder).glob("*.yaml"))}
    if name in shipped:
        return shipped[name]
    if not Path(name).is_file():
        raise WaveholdError(f"'{name}' is neither a file nor one of: {', '.join(shipped)}")
    return Path(name)
