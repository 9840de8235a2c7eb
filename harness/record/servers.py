"""What a new case asks of a server: --http and --protocol."""

from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from harness.errors import SuiteError
from harness.judge.attempt import judge
from harness.judge.outcome import Observation
from harness.judge.registry import UNIVERSAL_CHECKS
from harness.judge.replies import PUBLISH, PULL
from harness.query import query
from harness.record.infer.report_table import fit_report
from harness.record.new_case import load_draft, other_report
from harness.record.recording import healthy_attempt, refuse_failures
from harness.run.session import Session
from harness.suite.model import ReportTable
from harness.suite.report import ReportReader
from harness.tree import Tree

Keys = dict[str, Any]
_MOST_FILES = 20  # whose diagnostics are recorded
_FIRST_ERROR = 400  # of the statuses


class ServerCall(NamedTuple):
    """What the command line says of how to talk to the binary."""

    protocol: str | None = None
    http: tuple[str, ...] = ()

    @property
    def is_given(self) -> bool:
        return bool(self.protocol or self.http)

    def case_keys(self, plain: Keys) -> Keys:
        """From those of a case that only runs it. What is piped in is the body of the last request."""
        keys = dict(plain)
        args, stdin = keys.pop("args", None), keys.pop("stdin", None)
        if self.protocol and (self.http or stdin):
            hint = "To ask more than is recorded, add a [[request]] to the case, and run accept."
            raise SuiteError("--protocol goes with neither --http nor text that is piped in", hint)
        if self.protocol:
            return keys | {"args": args, "protocol": self.protocol}
        steps: list[Keys] = [{"args": args, "background": True}, *({"http": line} for line in self.http)]
        steps[-1]["stdin"] = stdin
        return keys | {"step": steps}


NO_SERVER = ServerCall()


def fit_to_server(session: Session, given: Keys, files: Tree) -> Keys:
    """With what a first run shows: the requests that are worth recording, or the statuses and the reports."""
    draft = replace(load_draft(session.suite, given), fixture=files)
    if "protocol" in given:
        return given | _requests_for(healthy_attempt(session, draft).seen, given)
    observations = [run.seen for run in session.attempt(draft, (), keep=False).runs]
    steps = [dict(step) for step in given["step"]]
    for step, seen in zip(steps, observations, strict=False):
        if seen.status and 200 < seen.status < _FIRST_ERROR:
            step["status"] = seen.status
    # Any JSON is read as such, and not yet as the suite's report.
    draft = load_draft(replace(session.suite, report=None), given | {"step": steps})
    refuse_failures(judge(draft, observations, session.binary.is_graalvm, only=UNIVERSAL_CHECKS).checks)
    for step, seen in zip(steps[1:], observations[1:], strict=True):
        step["report"] = step.get("report") or _report_of_response(session, seen)
    return given | {"step": steps}


def _requests_for(seen: Observation, given: Keys) -> Keys:
    """Its tools, or the diagnostics of each file that has some. Failing those, what it says of itself."""
    requests: dict[str, Keys] = {}
    for reply in seen.replies:
        uri = f"file://{{repo}}/{reply.path.replace('%', '%25')}"
        if reply.method == "tools/list":
            requests[reply.method] = {"method": reply.method}
        elif reply.path in seen.before and query("$['items', 'diagnostics'][*]").values(reply.value):
            params = {PULL: {"textDocument": {"uri": uri}}, PUBLISH: {"uri": uri}}.get(reply.method)
            requests.setdefault(reply.path, {"method": reply.method, "params": params})
    if requests:
        return {"request": [requests[name] for name in sorted(requests)[:_MOST_FILES]]}
    report = given.get("report", {}) | {"volatile": ["$[*].serverInfo.version"]}
    return {"report": report, "request": [{"method": "initialize"}]}


def _report_of_response(session: Session, seen: Observation) -> Keys | bool | None:
    """The step's `report`. None where the suite's fits as it is."""
    suite = session.suite
    usual = suite.report and replace(suite.report, origin="stdout")
    own = other_report(replace(suite, report=usual), seen.command, seen)
    if own is None:
        return False if usual else None
    spec = ReportReader().read(msgspec.convert(own, ReportTable), suite.folder, usual)
    return own | fit_report(spec, seen, session.binary.is_graalvm is not False) or None
