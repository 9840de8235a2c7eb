"""Reads a TOML file as a typed table, with errors that name the file and the key."""

import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from harness.errors import SuiteError
from harness.query import path_text, short_text
from harness.text import clip, nearest, saved_text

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
            _blame(content, table_type)
        raise SuiteError(f"{path}: {error}") from None


def _blame(content: dict[str, Any], table_type: Any) -> None:
    """Raise BadKey for the first fault. msgspec's own message hides the names of tables, and the choices."""
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(msgspec.json.schema(table_type)).iter_errors(content):
        while error.context:  # of a union, the member that the value is most like, but for what unsets it
            members = [one for one in error.context if one.validator_value not in ("null", [False])]
            error = max(members, key=lambda one: (len(one.path), one.validator != "type"))
        key = short_text(path_text(tuple(error.absolute_path))).lstrip("$.")
        if error.validator != "additionalProperties":
            raise BadKey(key or "top level", clip(error.message, 300).replace("'object'", "'table'"))
        known = cast("Any", error.schema)["properties"]
        unknown = min(set(cast("Any", error.instance)).difference(known))
        hint = nearest(unknown, known)
        if unknown in table_type.__struct_encode_fields__:  # a key that is added last joins the last table
            hint = "Move it to the top, above the first table."
        raise BadKey(f"{key}.{unknown}".lstrip("."), "unknown key", hint)
