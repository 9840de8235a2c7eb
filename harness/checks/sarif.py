"""SARIF 2.1.0 with its defaults and references spelt out, so that plain queries can read a result.

Only what the standard lets a producer leave out is filled in. What is malformed stays so, and fails.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

MAX_BASES = 16  # a longer chain of uriBaseId is a loop


def spelt_out(log: Any, is_scanned: Callable[[str], bool]) -> Any:
    """A copy of the log. `is_scanned` says whether an absolute URI is to be taken at its word."""
    if not isinstance(_get(log, "runs"), list):
        return log
    return log | {"runs": [_Run(run, is_scanned).spelt_out() for run in log["runs"]]}


def is_waived(result: Any) -> bool:
    """It is suppressed (3.27.23), is gone since the baseline (3.27.24), or says that all is well (3.27.9)."""
    statuses = [_get(suppression, "status") for suppression in _items(result, "suppressions")]
    if statuses and all(status in (None, "accepted") for status in statuses):
        return True
    return _get(result, "baselineState") == "absent" or _get(result, "kind") in ("pass", "notApplicable")


class _Run:
    def __init__(self, run: Any, is_scanned: Callable[[str], bool]) -> None:
        self._run = run
        self._is_scanned = is_scanned
        self._rules: dict[int, dict[str, Any]] = {}  # of each tool component, by id and by guid

    def spelt_out(self) -> Any:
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
            if isinstance(result.get(key), list):
                # An absent result points into the baseline's files.
                in_files = (
                    [] if result.get("baselineState") == "absent" else filter(_is_in_a_file, result[key])
                )
                result[key] = [self._location(location) for location in in_files]
        return result

    def _default_level(self, result: dict[str, Any]) -> Any:
        """3.27.10."""
        if result.get("kind", "fail") != "fail":
            return "none"
        named = {"id": result.get("ruleId"), "index": result.get("ruleIndex")}
        rule = self._rule(named | result["rule"] if isinstance(result.get("rule"), dict) else named)
        invocations = _items(self._run, "invocations")
        index = _get(result, "provenance", "invocationIndex")
        invocation = _get(invocations, 0 if index is None and len(invocations) == 1 else index)
        for override in _items(invocation, "ruleConfigurationOverrides"):
            level = _get(override, "configuration", "level")
            if rule and level and self._rule(_get(override, "descriptor")) is rule:
                return level
        return _get(rule, "defaultConfiguration", "level") or "warning"

    def _rule(self, reference: Any) -> Any:
        """3.52."""
        component = self._component(_get(reference, "toolComponent"))
        rules = _items(component, "rules")
        if rule := _get(rules, _get(reference, "index")):
            return rule
        if id(component) not in self._rules:
            names = {
                str(_get(rule, key)): rule for rule in rules for key in ("id", "guid") if _get(rule, key)
            }
            self._rules[id(component)] = names
        known, name = self._rules[id(component)], str(_get(reference, "guid") or _get(reference, "id"))
        return known.get(name) or known.get(name.rpartition("/")[0])  # an id may have one part more

    def _component(self, reference: Any) -> Any:
        """3.54."""
        extensions = _items(self._run, "tool", "extensions")
        if component := _get(extensions, _get(reference, "index")):
            return component
        for component in extensions:
            if any(
                _get(reference, key) and _get(reference, key) == _get(component, key)
                for key in ("guid", "name")
            ):
                return component
        return _get(self._run, "tool", "driver")

    def _location(self, location: Any) -> Any:
        artifact = _get(location, "physicalLocation", "artifactLocation")
        if not isinstance(artifact, dict):
            return location
        if "uri" not in artifact:
            artifact = _get(self._run, "artifacts", artifact.get("index"), "location")
        uri = _get(artifact, "uri")
        if isinstance(uri, str):
            uri = self._resolved(uri, artifact.get("uriBaseId"))
        return location | {
            "physicalLocation": location["physicalLocation"] | {"artifactLocation": {"uri": uri}}
        }

    def _resolved(self, uri: str, base_id: Any) -> str:
        """3.4.4 and 3.14.14. A base that the log does not define is the scanned folder."""
        for _ in range(MAX_BASES):
            base = _get(self._run, "originalUriBaseIds", str(base_id))
            prefix = _get(base, "uri")
            if not isinstance(prefix, str) or _is_absolute(uri):
                break
            whole = f"{prefix.removesuffix('/')}/{uri}" if prefix else uri
            if _is_absolute(prefix) and not self._is_scanned(whole):
                break
            uri, base_id = whole, base.get("uriBaseId")
        return uri


def _is_in_a_file(location: Any) -> bool:
    """False only for a well-formed location of another kind: a message, a logical place or an address."""
    if _get(location, "physicalLocation") is not None:
        physical = location["physicalLocation"]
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
