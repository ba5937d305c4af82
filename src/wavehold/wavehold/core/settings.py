"""Declared settings and their YAML files.

A class gives each setting's type, unit, range and description. Its default is in one file
under `config/`, and a user's file states only what differs.
"""

import difflib
import warnings
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.nodes import CollectionNode, MappingNode
from ruamel.yaml.reader import ReaderError

from wavehold.core.errors import WaveholdError

CONFIG = Path(__file__).parent.parent / "config"
MAX_FILE_BYTES = 100_000
MAX_QUOTED = 60  # characters of the user's text in a message
# These replace pydantic's messages, which name Python types.
_SECTION = "should be a section of 'name: value' lines"
_LIST = "should be a list in brackets, such as [1, 2]"
_WHOLE, _TRUTH = "should be a whole number", "should be true or false"
_MESSAGES = {
    "model_type": _SECTION,
    "dict_type": _SECTION,
    "list_type": _LIST,
    "tuple_type": _LIST,
    "missing": "is missing",
    "too_short": "needs {min_length} or more values, but has {actual_length}",
    "too_long": "should have at most {max_length} values, but has {actual_length}",
    "float_type": "should be a number",
    "float_parsing": "should be a number, with a point for decimals and no unit",
    "finite_number": "should be a finite number",
    "int_type": _WHOLE,
    "int_parsing": _WHOLE,
    "int_from_float": _WHOLE,
    "bool_type": _TRUTH,
    "bool_parsing": _TRUTH,
    "string_type": "should be text; put it in quotes",
    "path_type": "should be a file's name",
    "string_too_long": "should have at most {max_length} characters",
    "string_pattern_mismatch": "should be a ROS name: letters, digits, single _ and /",
}


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _reject_huge(value: float) -> float:
    if abs(value) > 1e100:  # products of such numbers overflow
        raise ValueError("is too large to compute with")
    return value


Number = Annotated[float, BeforeValidator(_reject_bool), AfterValidator(_reject_huge)]
Whole = Annotated[int, BeforeValidator(_reject_bool)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Triple = tuple[Number, Number, Number]
PositiveTriple = tuple[Positive, Positive, Positive]
PerAxis = tuple[NonNegative, NonNegative, NonNegative, NonNegative, NonNegative, NonNegative]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _normalise(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if annotation in (int, int | None):
            return _reject_bool(value)
        is_choice = get_origin(annotation) is Literal
        return value.lower() if is_choice and isinstance(value, str) else value


Kind = TypeVar("Kind", bound=Settings)


def setting(description: str, unit: str = "", **limits: Any) -> Any:
    return Field(description=description, json_schema_extra={"unit": unit}, **limits)


def _lower_names(content: Any) -> Any:
    if not isinstance(content, dict):
        return content
    lowered = {str(name).lower(): _lower_names(value) for name, value in content.items()}
    if len(lowered) < len(content):
        raise ValueError("a setting stands twice, in different letter case")
    return lowered


def _limit_alias_expansion(root: Any) -> None:
    """Nested aliases can expand a few lines beyond memory, and ruamel.yaml sets no limit."""
    pending, count = [root], 0
    while pending:
        if isinstance(node := pending.pop(), CollectionNode):
            pending += chain(*node.value) if isinstance(node, MappingNode) else node.value
            if (count := count + len(node.value)) > MAX_FILE_BYTES:
                raise ValueError("its aliases stand for too many values")


@lru_cache(32)  # a command reads the same defaults several times
def _parsed(content: bytes) -> Any:
    yaml = YAML(typ="safe", pure=True)
    with warnings.catch_warnings(action="ignore"):
        _limit_alias_expansion(root := yaml.compose(content))
        return None if root is None else _lower_names(yaml.constructor.construct_document(root))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise WaveholdError(f"{path}: {error.strerror}") from None
    if len(text) > MAX_FILE_BYTES:
        raise WaveholdError(f"{path}: a settings file may hold {MAX_FILE_BYTES} bytes")
    try:
        content = deepcopy(_parsed(text))
    except ReaderError:
        raise WaveholdError(f"{path}: not plain UTF-8 text; save it as that") from None
    except Exception as error:  # ruamel.yaml raises many kinds of error on a bad tag or key
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        if "\N{NO-BREAK SPACE}".encode() in text:
            problem = f"it holds no-break spaces, as text from a web page can; {problem}"
        raise WaveholdError(f"{path}{where}: not valid YAML ({problem[:150]})") from None
    if not isinstance(content, dict):
        raise WaveholdError(f"{path}: expected lines of 'name: value'")
    return content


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
    name = ".".join(str(part)[:MAX_QUOTED] for part in error["loc"])
    if error["type"] == "extra_forbidden":
        problem = f"unknown setting '{name}'{_suggestion(kind, error['loc'])}"
    else:
        problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if error["type"] in _MESSAGES:
            problem = _MESSAGES[error["type"]].format_map(error.get("ctx", {}))
        if error["type"] == "missing" and isinstance(error["loc"][-1], int):
            name = name.rpartition(".")[0]
            problem = f"has only {len(error['input'])} values, and needs more"
        if isinstance(error["input"], str | int | float):
            with suppress(ValueError):  # Python prints no integer of thousands of digits
                problem += f", got {repr(error['input'])[:MAX_QUOTED]}"
        problem = f"{name}: {problem}" if name else problem
    raise WaveholdError(f"{source}: {problem}")


def _sections(annotation: Any) -> list[Any]:
    """The declared sections in a type, such as those of a list or an optional one."""
    if hasattr(annotation, "model_fields"):
        return [annotation]
    return [section for each in get_args(annotation) for section in _sections(each)]


def _suggestion(kind: Any, location: tuple[int | str, ...]) -> str:
    kinds = [kind]
    for part in location[:-1]:  # one that is no field is an index, a key or a union's member
        if fields := [each.model_fields[part] for each in kinds if part in each.model_fields]:
            kinds = [section for field in fields for section in _sections(field.annotation)]
    known = list(dict.fromkeys(name for each in kinds for name in each.model_fields))
    close = difflib.get_close_matches(str(location[-1]), known, n=1)
    return f"; did you mean '{close[0]}'?" if close else f"; known: {', '.join(known)}"


def load(kind: type[Kind], defaults: Path, path: Path | str | None = None) -> Kind:
    values = read_yaml(defaults)
    if path is not None and Path(path) != defaults:
        values = overlay(values, read_yaml(Path(path)))
    return validate(kind, values, path or defaults)


def restore(kind: type[Kind], defaults: Path, values: object, source: object) -> Kind:
    """Settings stored in a model or a bag. One that they lack takes its default."""
    if not isinstance(values, Mapping):
        raise WaveholdError(f"{source}: the settings stored in it are damaged")
    return validate(kind, overlay(read_yaml(defaults), values), source)


def changed(settings: Kind, **changes: Any) -> Kind:
    """A checked copy with some settings replaced; a mapping changes part of a section."""
    return validate(type(settings), overlay(settings.model_dump(), changes), "settings")


def shipped_files(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIG / folder).glob("*.yaml"))}


def find(folder: str, name: str | Path) -> Path:
    """The shipped file of that name under `config/FOLDER`, or else the user's own file."""
    shipped = shipped_files(folder)
    if name in shipped:
        return shipped[name]
    if not Path(name).is_file():
        raise WaveholdError(f"'{name}' is neither a file nor one of: {', '.join(shipped)}")
    return Path(name)
