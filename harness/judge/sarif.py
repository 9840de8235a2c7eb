"""SARIF 2.1.0 with its defaults and references filled in, so that plain queries can read a result.

Only what the standard lets a producer leave out is filled in. What is malformed stays so, and fails.
Numbers such as 3.27.10 are sections of the standard.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

MAX_BASES = 16  # a longer chain of uriBaseId is a loop


def expanded(log: Any, accepts_absolute: Callable[[str], bool]) -> Any:
    """A copy of the log. An absolute base is applied only if `accepts_absolute` accepts the URI it gives."""
    if not isinstance(_get(log, "runs"), list):
        return log
    return log | {"runs": [_Run(run, accepts_absolute).expanded() for run in log["runs"]]}


def is_dismissed(result: Any) -> bool:
    """It is suppressed (3.27.23), is gone since the baseline (3.27.24), or says that all is well (3.27.9)."""
    statuses = [_get(suppression, "status") for suppression in _items(result, "suppressions")]
    if statuses and all(status in (None, "accepted") for status in statuses):
        return True
    return _get(result, "baselineState") == "absent" or _get(result, "kind") in ("pass", "notApplicable")


class _Run:
    def __init__(self, run: Any, accepts_absolute: Callable[[str], bool]) -> None:
        self._run = run
        self._accepts_absolute = accepts_absolute
        self._named: dict[int, dict[str, Any]] = {}  # the items of a list, by name and by guid

    def expanded(self) -> Any:
        if not isinstance(_get(self._run, "results"), list):
            return self._run
        return self._run | {"results": [self._result(result) for result in self._run["results"]]}

    def _result(self, result: Any) -> Any:
        if not result or not isinstance(result, dict):
            return result
        result = dict(result)
        if "level" not in result:
            result["level"] = self._default_level(result)
        for key in ("locations", "relatedLocations"):
            if not isinstance(result.get(key), list):
                continue
            if result.get("baselineState") == "absent":  # it points into the baseline's files
                result[key] = []
            result[key] = [self._location(location) for location in result[key] if _is_in_a_file(location)]
        return result

    def _default_level(self, result: dict[str, Any]) -> Any:
        """The level of a result that gives none (3.27.10)."""
        if result.get("kind", "fail") != "fail":
            return "none"
        reference = {"id": result.get("ruleId"), "index": result.get("ruleIndex")}
        if isinstance(result.get("rule"), dict):
            reference |= result["rule"]
        rule = self._rule(reference)
        invocations = _items(self._run, "invocations")
        index = _get(result, "provenance", "invocationIndex")
        if index is None and len(invocations) == 1:
            index = 0
        for override in _items(invocations, index, "ruleConfigurationOverrides"):
            level = _get(override, "configuration", "level")
            if rule and level and self._rule(_get(override, "descriptor")) is rule:
                return level
        return _get(rule, "defaultConfiguration", "level") or "warning"

    def _rule(self, reference: Any) -> Any:
        """The rule that a reference names (3.52), of an extension or else of the driver (3.54)."""
        extensions = _items(self._run, "tool", "extensions")
        extension = self._referenced(extensions, _get(reference, "toolComponent"), "name")
        rules = _items(extension or _get(self._run, "tool", "driver"), "rules")
        general = {"id": str(_get(reference, "id")).rpartition("/")[0]}  # an id may have one part more
        return self._referenced(rules, reference, "id") or self._referenced(rules, general, "id")

    def _referenced(self, items: list[Any], reference: Any, name: str) -> Any:
        """By its index, its guid or its `name`."""
        if item := _get(items, _get(reference, "index")):
            return item
        if id(items) not in self._named:
            keyed = ((_get(item, key), item) for item in items for key in (name, "guid"))
            self._named[id(items)] = {str(key): item for key, item in keyed if key}
        known = self._named[id(items)]
        return known.get(str(_get(reference, "guid"))) or known.get(str(_get(reference, name)))

    def _location(self, location: Any) -> Any:
        artifact = _get(location, "physicalLocation", "artifactLocation")
        if not isinstance(artifact, dict):
            return location
        if "uri" not in artifact:
            artifact = _get(self._run, "artifacts", artifact.get("index"), "location")
        uri = _get(artifact, "uri")
        if isinstance(uri, str):
            uri = self._resolved(uri, artifact.get("uriBaseId"))
        physical = location["physicalLocation"] | {"artifactLocation": {"uri": uri}}
        return location | {"physicalLocation": physical}

    def _resolved(self, uri: str, base_id: Any) -> str:
        """The URI joined to its bases (3.4.4, 3.14.14). An undefined base is the scanned folder."""
        for _ in range(MAX_BASES):
            base = _get(self._run, "originalUriBaseIds", str(base_id))
            prefix = _get(base, "uri")
            if not isinstance(prefix, str) or _is_absolute(uri):
                break
            whole = f"{prefix.removesuffix('/')}/{uri}" if prefix else uri
            if _is_absolute(prefix) and not self._accepts_absolute(whole):
                break
            uri, base_id = whole, base.get("uriBaseId")
        return uri


def _is_in_a_file(location: Any) -> bool:
    """False only for a well-formed location of another kind: a message, a logical place or an address."""
    physical = _get(location, "physicalLocation")
    if physical is not None:
        return _get(physical, "artifactLocation") is not None or not _get(physical, "address")
    if not isinstance(location, dict) or "physicalLocation" in location:
        return True
    return not (location.get("message") or location.get("logicalLocations"))


def _is_absolute(uri: str) -> bool:
    return uri.startswith("/") or bool(urlsplit(uri.partition("//")[0]).scheme)


def _get(value: Any, *steps: Any) -> Any:
    """None where the path leads nowhere. An index of -1 is SARIF's way to give none."""
    for step in steps:
        if isinstance(value, dict) and isinstance(step, str):
            value = value.get(step)
        elif isinstance(value, list) and type(step) is int and 0 <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def _items(value: Any, *steps: Any) -> list[Any]:
    found = _get(value, *steps)
    return found if isinstance(found, list) else []
