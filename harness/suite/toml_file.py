"""Reads a TOML file as a typed table, with errors that name the file and the key."""

import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from harness.errors import SuiteError
from harness.text import brief, nearest, saved_text

T = TypeVar("T")


class BadKey(Exception):
    """A key's value is wrong. `in_file` adds the file's name."""

    def __init__(self, key: str, problem: str, hint: str = "") -> None:
        self.key, self.problem, self.hint = key, problem, hint


@contextmanager
def in_file(path: Path) -> Iterator[None]:
    try:
        yield
    except BadKey as bad:
        raise SuiteError(f"{path}: {bad.key}: {bad.problem}", bad.hint) from None


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Blames the key for a ValueError. A BadKey is taken to lie in the table of that key."""
    try:
        yield
    except ValueError as error:
        raise BadKey(key, str(error)) from None
    except BadKey as bad:
        raise BadKey(f"{key}.{bad.key}", bad.problem, bad.hint) from None


def require_known(key: str, names: Iterable[str] | None, known: Collection[str], kind: str) -> None:
    for name in names or ():
        if name not in known:
            raise BadKey(key, f"there is no {kind} {name!r}", nearest(name, known))


def check_releases(key: str, releases: str | None) -> None:
    if releases is None:
        return
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        SpecifierSet(releases)
    except InvalidSpecifier:
        raise BadKey(key, f'{releases!r} is not a filter such as ">=0.3.1,<2"') from None


def check_variables(key: str, names: Iterable[str]) -> None:
    for name in names:
        if not name or "=" in name or "\0" in name:
            raise BadKey(key, f"{name!r} is not a variable's name")


def read_text(path: Path) -> str:
    try:
        return saved_text(path.read_bytes())
    except OSError as error:
        raise SuiteError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SuiteError(f"{path}: line {line} is not UTF-8", "Save the file as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SuiteError(f"{path} is not valid TOML: {error}") from None


def read_table(path: Path, table_type: type[T]) -> T:
    content = read_toml(path)
    try:
        return msgspec.convert(content, table_type)
    except msgspec.ValidationError as error:
        with in_file(path):
            _blame(content, table_type, "", _fields(table_type))
        raise SuiteError(f"{path}: {error}") from None


def _blame(value: Any, expected: Any, key: str, top_keys: Collection[str]) -> None:
    """Raise BadKey for the innermost fault. msgspec's own message hides the names of tables."""
    try:
        msgspec.convert(value, expected)
    except msgspec.ValidationError as error:
        for child_key, child, child_type in _children(value, expected, key, top_keys):
            _blame(child, child_type, child_key, top_keys)
        problem = str(error).replace("Object missing required field", "lacks the key").replace(" | null", "")
        hint = _choices_hint(expected) if problem.startswith("Invalid enum value") else ""
        raise BadKey(key or "top level", problem.replace("`object`", "`table`"), hint) from None


def _children(
    value: Any, expected: Any, key: str, top_keys: Collection[str]
) -> Iterator[tuple[str, Any, Any]]:
    """The key, the value and the expected type of each item in a table or a list."""
    prefix = f"{key}." if key else ""
    arguments: Any = getattr(expected, "__args__", ())
    origin = getattr(expected, "__origin__", None)
    if isinstance(expected, type) and issubclass(expected, msgspec.Struct) and isinstance(value, dict):
        fields = _fields(expected)
        for name, child in value.items():
            if name in fields:
                yield prefix + name, child, fields[name]
            elif name in top_keys:  # in TOML, a key that is added at the end joins the last table
                raise BadKey(prefix + name, "unknown key", "Move it to the top, above the first table.")
            else:
                raise BadKey(prefix + name, "unknown key", nearest(name, fields))
    elif origin is dict and isinstance(value, dict):
        for name, child in value.items():
            yield prefix + name, child, arguments[1]
    elif origin is list and isinstance(value, list):
        for index, child in enumerate(value):
            yield f"{key}[{index}]", child, arguments[0]
    elif origin not in (dict, list):  # a union, or an annotated type
        for option in arguments:
            yield from _children(value, option, key, top_keys)


def _fields(table_type: Any) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(table_type)}


def _choices_hint(expected: Any) -> str:
    choices = []
    types = [expected]
    for one in types:
        if get_origin(one) is Literal:
            choices += [brief(choice) for choice in get_args(one)]
        elif get_origin(one) is not list:
            types += get_args(one)
    if choices == ["false"]:  # beside a text or a list
        return "Give it a value, or false for none."
    return f"Use one of: {', '.join(choices)}."
