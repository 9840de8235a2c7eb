"""Keeps secrets out of all that is shown or stored: the values of `pass_env`, and a URL's login.

The checks see the real bytes. `text.printable` hides them from every output, and a recording from its files.
"""

import base64
import json
import os
import re
from collections.abc import Iterable
from functools import cache
from os.path import commonprefix
from urllib.parse import quote

_names: set[str] = set()  # of the variables

MARK = "{~env "
_SECRET_NAME = r"(?i)key|token|secret|pass|pwd|auth|cred|(?<![a-z])pin"
_SHORTEST, _SHORTEST_PART = 4, 8  # of a value, and of one of its lines or encodings
_LONGEST = 8192
_LOGIN = r"(?<=:/)(/?)(?:[^/\s]*|[^/\s:@]+:(?!\d+/)\S*?)@(?=[\w\[{])"  # a Path makes one slash of two


def hide_variables(names: Iterable[str]) -> None:
    _names.update(names)


def redacted(text: str) -> str:
    """With `{~env NAME}` for each value."""
    if not _names:
        return text
    values = tuple((name, os.environ[name]) for name in sorted(_names) if name in os.environ)
    for form, mark in _forms(values):
        if len(form) >= _SHORTEST_PART:
            text = text.replace(form, mark)
        else:
            text = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", mark, text)
    return text


def excerpt(text: str, start: int, end: int) -> str:
    """`text[start:end]`, redacted first, so that the cut leaves no part of a secret."""
    if not _names:
        return text[start:end]
    lead = text[max(0, start - _LONGEST) : start]
    whole = redacted(lead + text[start : end + _LONGEST])
    begin = len(commonprefix([redacted(lead), whole]))  # noqa: RUF071 - no paths
    return whole[begin : begin + end - start]


@cache
def _forms(values: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Each way in which a tool may echo a value, with its mark. The longest come first."""
    forms = {}
    for name, value in values:
        is_word_or_number = (value.isascii() and value.isalpha()) or not value.strip("0123456789.")
        is_setting = is_word_or_number and len(value) < _SHORTEST_PART and not re.search(_SECRET_NAME, name)
        if is_setting or len(value) < _SHORTEST or value.lower() in ("true", "false"):
            continue  # LEVEL=info or CI=true would hide those words wherever they stand
        data = os.fsencode(value)
        parts = [*map(str.strip, value.splitlines()), *re.findall(r"://(?:[^/:@]*:)?([^/]+)@", value)]
        parts += [json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]]
        parts += [quote(data, safe=""), quote(data), *_in_base64(data)]
        for form in [value, *(part for part in parts if len(part) >= _SHORTEST_PART)]:
            forms[form] = f"{MARK}{name}}}"
    return sorted(forms.items(), key=lambda pair: -len(pair[0]))


def _in_base64(data: bytes) -> list[str]:
    """What its encoding holds at each of the three offsets, as in an Authorization header."""
    forms = []
    for offset in range(3):
        one, other = (base64.b64encode(pad * offset + data + pad).decode() for pad in (b"\0", b"\xff"))
        start = offset and offset + 1
        forms.append(commonprefix([one[start:], other[start:]]))  # noqa: RUF071 - no paths
    return forms


def without_logins(text: str) -> str:
    """Each URL in a message loses its user, password and fixed query values."""
    return re.sub(r"\b[a-z][a-z+]+:/\S*[^\s'\".,:;)]", lambda url: without_credentials(url[0]), text)


def without_credentials(source: str) -> str:
    """A source that is fit to show: a URL loses its user, password and fixed query values."""
    if ":/" not in source[2:]:  # C:/ is a drive
        return source
    address, _, query = re.sub(_LOGIN, r"\1", source, count=1).partition("?")
    templated = "&".join(pair for pair in query.split("&") if "{" in pair)
    return f"{address}?{templated}" if templated else address
