"""The steps that start a server or ask one: which keys go together, and how a reply is read as a report."""

import json
import re
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from harness.query import query
from harness.suite.model import CaseFile, StepTable, SuiteFile
from harness.suite.report import ReportSpec
from harness.suite.toml_file import BadKey, read_toml

# For each kind of step, the keys that only it has, and those that mean nothing to it.
_OWN_KEYS = {"background": ("ready",), "http": ("headers", "status"), "protocol": ("request",)}
_IDLE_KEYS = {
    "background": ("http", "protocol", "exit_code"),
    "http": ("protocol", "command", "args", "env", "exit_code", "stderr_matches", "stderr_file"),
    "protocol": ("stdin",),
}
_PLAIN = StepTable()


class Protocol(Struct, frozen=True):
    """A table of protocols.toml."""

    named: str
    notifications: str
    empty_results: list[str]
    allow_empty: list[str]
    answers: dict[str, Any]
    null_answers: str = ""
    capabilities: dict[str, Any] = {}
    languages: dict[str, str] = {}


@cache
def protocols() -> dict[str, Protocol]:
    return msgspec.convert(read_toml(Path(__file__).with_name("protocols.toml")), dict[str, Protocol])


def check_server_keys(table: StepTable) -> None:
    for kind, own in _OWN_KEYS.items():
        is_of_kind = getattr(table, kind) != getattr(_PLAIN, kind)
        for key in _IDLE_KEYS[kind] if is_of_kind else own:
            if getattr(table, key) != getattr(_PLAIN, key):
                problem = f"cannot go with {kind}" if is_of_kind else f"needs {kind} in the same step"
                raise BadKey(key, problem)
    if table.http is not None and not re.fullmatch(r"[A-Z]+ /.*", table.http):
        hint = "A request goes to the case's own {port}, so it names no host."
        raise BadKey("http", f'{table.http!r} is not a method and a path, such as "GET /health"', hint)
    for name, value in table.headers.items():
        if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name) or re.search(r"[\0\r\n]", value):
            raise BadKey("headers", f"{name!r} = {value!r} cannot be a header")
    for index, request in enumerate(table.request):
        try:
            json.dumps(msgspec.to_builtins(request.params), allow_nan=False)
        except ValueError:
            raise BadKey(f"request[{index}].params", "JSON has no nan or inf") from None


def check_server_steps(case: CaseFile, suite: SuiteFile) -> None:
    steps: Sequence[StepTable] = case.step or [case]
    words = list(chain(suite.run.command, (suite.run.env | case.env).values(), *case.setup))
    has_started = False
    for index, step in enumerate(steps):
        key = f"step[{index}]." if case.step else ""
        if not step.http:
            args = suite.run.args if step.args is None else step.args
            words += [*(step.command or ()), *args, *step.env.values(), step.stdin]
        if step.http and not has_started:
            raise BadKey(f"{key}http", "needs an earlier [[step]] with background = true")
        if (step.http or (step.background and not step.ready)) and "{port}" not in " ".join(words):
            hint = "Give the server {port} in args or env. For one that has no port, set ready."
            raise BadKey(key + ("http" if step.http else "background"), "nothing names {port}", hint)
        has_started |= step.background
    if case.surroundings.closed_stdout and (steps[-1].http or steps[-1].protocol):
        raise BadKey("surroundings.closed_stdout", "cannot go with a last step that reads a reply")


def inherited_report(table: StepTable, suite: SuiteFile, report: ReportSpec | None) -> ReportSpec | None:
    """What a step's own `report` is merged over."""
    if table.background:
        return None
    if table.protocol:  # the suite's describes what the suite's args print
        return report if report and table.args in (None, suite.run.args) else ReportSpec()
    if table.http and (table.expect or table.report_file):
        return report or ReportSpec()
    return report


def as_reply(table: StepTable, report: ReportSpec) -> ReportSpec:
    """A response's body stands for stdout, and so does the list of a protocol's results."""
    if table.http:
        return structs.replace(report, origin="stdout")
    if not table.protocol:
        return report
    protocol = protocols()[table.protocol]
    empty = [f"$[{n}]" for n, one in enumerate(table.request) if one.method in protocol.empty_results]
    allowed = (*report.allow_empty, *map(query, [*protocol.allow_empty, *empty]))
    return structs.replace(report, origin="stdout", format="json", allow_empty=allowed)
