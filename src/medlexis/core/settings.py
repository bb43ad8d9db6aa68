"""The base of every typed, frozen config, and reading one from TOML."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from medlexis.core.decoding import MB, LimitError, decode
from medlexis.core.errors import InputError, UsageError, suggest
from medlexis.core.languages import check_language, supported_languages

T = TypeVar("T")

_LARGEST_RECIPE = 4 * MB
# tomllib takes time and memory that grow with the square of a dotted key's length.
_KEY = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{_KEY}[ \t]*+\.[ \t]*+){{50}}")


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


def _beside_recipe(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path holds a null character: remove it")
    # Unlike Path's own method, this leaves a name such as `~notes.txt` alone.
    return (info.context or {}).get("folder", Path()) / os.path.expanduser(path)  # noqa: PTH111


Language = Annotated[str, AfterValidator(check_language)]
# One value, a list, or the command line's comma list; repeats count once.
OneOrMore = Annotated[
    tuple[T, ...],
    Field(min_length=1),
    BeforeValidator(_as_list),
    AfterValidator(lambda values: tuple(dict.fromkeys(values))),
]
# In a recipe, a relative path starts at the folder of the file that holds it.
RecipePath = Annotated[Path, AfterValidator(_beside_recipe)]


class Settings(BaseModel):
    """Each default is written once, in a subclass."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}': {suggest(key, cls.model_fields)}")
        return values

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From keywords or command-line options; None stands for the default."""
        return cls._checked({key: value for key, value in options.items() if value is not None})

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """From those of the options that belong to this class, which are removed."""
        return cls.of(**{key: options.pop(key) for key in cls.model_fields if key in options})

    @classmethod
    def read(cls, recipe: Path) -> Self:
        try:
            with recipe.open("rb") as file:
                data = file.read(_LARGEST_RECIPE + 1)
        except FileNotFoundError:
            raise InputError(f"recipe {recipe} does not exist: check the path") from None
        if len(data) > _LARGEST_RECIPE:
            raise LimitError(f"{recipe} is over {_LARGEST_RECIPE // MB} MB: name files by folder or glob")
        text = decode(data, supported_languages())
        try:
            if _DEEP_KEY.search(text):
                raise RecursionError
            values = tomllib.loads(text)
        except RecursionError:
            raise LimitError(f"{recipe} is nested too deeply: correct it") from None
        except ValueError as error:
            raise UsageError(f"{recipe} is not TOML ({error}): correct it") from None
        return cls._checked(values, recipe)

    @classmethod
    def section(cls, value: Any, info: ValidationInfo) -> Any:
        """A `BeforeValidator` for a section that is given inline or as the name of its own file."""
        return cls.read(_beside_recipe(Path(value), info)) if isinstance(value, str) else value

    def but(self, **options: Any) -> Self:
        """A checked copy with these options, as when the command line overrides a recipe."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        return self.of(**given | {key: value for key, value in options.items() if value is not None})

    @classmethod
    def _checked(cls, values: dict[str, Any], recipe: Path | None = None) -> Self:
        try:
            return cls.model_validate(values, context={"folder": recipe.parent} if recipe else None)
        except ValidationError as error:
            fault = error.errors()[0]
            keys = ".".join(key for key in fault["loc"] if isinstance(key, str))
            if fault["type"] == "missing":
                cause = "is required: give it a value"
            elif fault["type"] == "value_error":
                cause = str(fault["ctx"]["error"])
            else:
                cause = f"{fault['msg'][0].lower()}{fault['msg'][1:]}, not {fault['input']!r}"
            raise UsageError(": ".join(filter(None, (str(recipe or ""), keys, cause)))) from None
