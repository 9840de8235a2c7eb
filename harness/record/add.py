"""`add`: one more case for a suite, from one call of the binary."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.errors import SuiteError
from harness.progress import Progress
from harness.record import recording
from harness.record.case_file import hidden_from_git, refuse_to_overwrite
from harness.record.infer.report_table import fit_report
from harness.record.inputs import take_inputs
from harness.record.new_case import load_draft, other_report, record_case
from harness.record.servers import NO_SERVER, ServerCall, fit_to_server
from harness.record.toml_text import value_text
from harness.run.session import Session
from harness.suite.load import Suite
from harness.suite.selection import Options
from harness.suite.tripwire import meets_tripwire, tripwire_is_off
from harness.tree import Tree

_NAME = r"(?i)(?!(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\.|$))\w(?:[\w .+@=,-]{0,78}[\w+-])?"


def add_case(
    suite: Suite,
    name: str,
    repo: Path | None,
    args: Sequence[str],
    options: Options,
    progress: Progress,
    stdin: str = "",
    server: ServerCall = NO_SERVER,
) -> list[str]:
    """Returns what to tell the user."""
    if not re.fullmatch(_NAME, name):
        hint = "Use up to 80 letters, digits and hyphens, such as two-places."
        raise SuiteError(f"{name!r} cannot be a case's name, which is a folder's name on every system", hint)
    folder = suite.cases_folder / name
    refuse_to_overwrite(folder)
    own = [suite.folder, suite.path, *(case.folder for case in suite.cases)]  # the sample may hold the suite
    if suite.report and suite.report.schema:
        own.append(suite.report.schema.path)
    with recording.open_host(suite, options, progress) as session, progress.task(f"running {name}"):
        inputs = take_inputs(repo, args, stdin, session.binary.artifact.binary, own, suite.table.run.args)
        given: dict[str, Any] = {"args": inputs.args or None, "stdin": inputs.stdin or None}
        report = None
        if server.is_given:
            given = fit_to_server(session, server.case_keys(given), inputs.files)
        else:
            report = given["report"] = _own_report(session, given, inputs.files)
        new = record_case(session, given, inputs.files)
    new.write(folder)

    lines = [f"Wrote {folder}. It expects: {new.summary}.", *new.notes, *inputs.notes]
    if suite.report and report is not None:
        lines.append(f"The suite's [report] does not fit this output, so: report = {value_text(report)}.")
    if report and "sampled" in report:
        lines.append("WARNING: a field that the suite's sample always filled is absent or empty here.")
    lines += [*hidden_from_git([folder]), f"Check {folder / 'case.toml'}."]
    is_met = meets_tripwire(suite, [*suite.cases, new.case])
    if is_met and tripwire_is_off(suite):
        lines.append(f"The cases now have enough findings: remove tripwire = false from {suite.path}.")
    elif not is_met and not tripwire_is_off(suite):
        lines.append("The tripwire still needs a case with a finding in two places. Add one.")
    return lines


def _own_report(session: Session, given: dict[str, Any], files: Tree) -> Any:
    """The case's `report`. None where the suite's fits as it is."""
    suite = session.suite
    draft = replace(load_draft(suite, given | {"report": False}), fixture=files)
    seen = session.attempt(draft, (), keep=False).seen
    recording.refuse_hang(seen)
    own = other_report(suite, given["args"], seen) if given["args"] else {}
    if own is None:
        return False if suite.report else None
    if spec := load_draft(suite, given | {"report": own or True}).steps[0].report:
        own |= fit_report(spec, seen, session.binary.is_graalvm is not False)
    return own or None
