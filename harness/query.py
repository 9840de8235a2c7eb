"""JSONPath (RFC 9535). Plain paths such as `$.a[*].b` are walked directly, which is many times faster."""

import re
from collections import Counter
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonpath import JSONPath

MAX_DEPTH = 200

Location = tuple[str | int, ...]
Node = tuple[Location, Any]
Step = str | int | None  # a name, an index, or every child

_PLAIN_STEP = re.compile(
    r"\.([A-Za-z_][A-Za-z0-9_]*)|\['([\w ./$@-]*)'\]|\[(0|[1-9][0-9]{0,8})\]|\[\*\]|\.\*"
)
_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | {ord("\\"): "\\\\", ord("'"): "\\'"}


class Query:
    """Raises ValueError if the text is no query."""

    def __init__(self, text: str) -> None:
        self.text = text
        steps = _plain_steps(text)
        self._steps = steps or []
        self._compiled = compile_query(text) if steps is None else None
        self._is_names = steps is not None and all(isinstance(step, str) for step in steps)

    @property
    def segments(self) -> list[str]:
        """Each segment in its normal form, such as `['runs']`, `[*]` or `..['id']`."""
        if self._compiled:
            return [str(segment) for segment in self._compiled.segments]
        return ["[*]" if step is None else f"[{step!r}]" for step in self._steps]

    def values(self, document: Any) -> list[Any]:
        if self._compiled:
            return [value for _, value in self.nodes(document)]
        found = [document]
        for step in self._steps:
            parents, found = found, []
            for value in parents:
                if step is None and type(value) in (dict, list):
                    found += value.values() if type(value) is dict else value
                elif step is not None and _has(value, step):
                    found.append(value[step])
        return found

    def nodes(self, document: Any) -> list[Node]:
        """The matches, each with its location."""
        if self._compiled:
            if isinstance(document, str):  # the library would parse it as JSON
                return []
            return [(match.parts, match.obj) for match in self._compiled.finditer(document)]
        found: list[Node] = [((), document)]
        for step in self._steps:
            parents, found = found, []
            for at, value in parents:
                if step is None:
                    found += [((*at, key), child) for key, child in members(value)]
                elif _has(value, step):
                    found.append(((*at, step), value[step]))
        return found

    def first(self, value: Any) -> Any:
        """None where nothing matches."""
        if not self._is_names:
            return next(iter(self.values(value)), None)
        for name in self._steps:
            if type(value) is not dict:
                return None
            value = value.get(name)
        return value


@cache
def query(text: str) -> Query:
    return Query(text)


def selectors_of(segment: str) -> list[str]:
    """`['a', 'b']` is `['a']` and `['b']`."""
    if "," not in segment or segment.startswith(".."):
        return [segment]
    return [f"[{selector}]" for selector in compile_query(f"${segment}").segments[0].selectors]


def members(value: Any) -> list[tuple[str | int, Any]]:
    """The keys or indexes of a JSON value, each with its child."""
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list) else []


def path_text(location: tuple[Step, ...], *, any_index: bool = False) -> str:
    """A location as a query: `$[0].evidence`, or with `any_index`, `$[*].evidence`."""
    return "$" + "".join(_step_text(step, any_index) for step in location)


def short_text(query_text: str) -> str:
    """`$['a']` as `$.a`, for a message."""
    return query_text.replace("['", ".").replace("']", "")


def same_value(left: Any, right: Any) -> bool:
    """JSON equality, in which true is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_value(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_value, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For `object_pairs_hook`. A key's first value would be lost."""
    table = dict(pairs)
    if len(table) != len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key!r} is repeated in one object")
    return table


def _step_text(step: Step, any_index: bool) -> str:
    if not isinstance(step, str):
        return "[*]" if any_index or step is None else f"[{step}]"
    if step.isascii() and step.isidentifier():
        return f".{step}"
    return f"['{step.translate(_ESCAPES)}']"


def _has(value: Any, step: str | int) -> bool:
    if isinstance(step, str):
        return type(value) is dict and step in value
    return type(value) is list and step < len(value)


def _plain_steps(text: str) -> list[Step] | None:
    if not text.startswith("$"):
        return None
    steps: list[Step] = []
    position = 1
    while found := _PLAIN_STEP.match(text, position):
        name, quoted_name, index = found.groups()
        steps.append(int(index) if index else name or quoted_name)  # None for a wildcard
        position = found.end()
    return steps if position == len(text) else None


def compile_query(text: str) -> "JSONPath":
    from jsonpath import JSONPath, JSONPathEnvironment, JSONPathError

    environment = JSONPathEnvironment(strict=True)
    environment.max_recursion_depth = MAX_DEPTH + 2
    try:
        compiled = environment.compile(text)
    except (JSONPathError, OverflowError, ValueError) as error:
        raise ValueError(f"{text!r} is not a JSONPath query: {error.args[0]}") from error
    assert isinstance(compiled, JSONPath)  # strict syntax has no unions of queries
    return compiled
