"""Two runs of one case to checks: do they agree?"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness.checks.json_diff import Difference, differences
from harness.checks.judge import Attempt
from harness.checks.report import Report
from harness.checks.side_effects import changed_paths
from harness.checks.snapshots import first_difference
from harness.query import Location, path_text
from harness.result import Check
from harness.runners.base import Observation
from harness.suite.case import Case
from harness.text import brief, count, decoded, some
from harness.tree import Tree

GROUPS_SHOWN = 8
_RAW = "surrogateescape"
_VOLATILE_HINT = "If a value may differ from run to run, add its query to volatile under [report]."

Scrub = Callable[[str], str]


def compare(case: Case, ours: Attempt, theirs: Attempt, versions: Sequence[str]) -> Iterator[Check]:
    """`versions` are blanked on both sides: two releases rightly name different ones."""
    scrubs = _scrubber(ours.seen, versions), _scrubber(theirs.seen, versions)
    if ours.seen.exit_code == theirs.seen.exit_code:
        yield Check("exit-code", "pass", str(ours.seen.exit_code))
    else:
        yield Check(
            "exit-code", "fail", f"it exited {ours.seen.exit_code}, the reference {theirs.seen.exit_code}"
        )
    if ours.report and theirs.report:
        yield _compare_reports(ours.report, theirs.report, scrubs)
    for name in ("stdout", "stderr"):
        streams = getattr(ours.seen, name), getattr(theirs.seen, name)
        if not (ours.report and theirs.report) or (
            name != ours.report.spec.origin and streams != (ours.seen.report_file, theirs.seen.report_file)
        ):
            yield _compare_text(
                name, *(scrub(decoded(data)) for scrub, data in zip(scrubs, streams, strict=True))
            )
    yield from _compare_files(case, ours.seen, theirs.seen, versions)


def _compare_files(
    case: Case, ours: Observation, theirs: Observation, versions: Sequence[str]
) -> Iterator[Check]:
    """Only what a side changed: setup, such as `git add`, need not leave the same bytes twice."""
    touched = {path for seen in (ours, theirs) for path in changed_paths(seen.before, seen.after, ())}

    def left_by(seen: Observation) -> Tree:
        scrub = _path_scrubber(seen, versions)
        return {
            path: entry._replace(data=scrub(entry.data.decode(errors=_RAW)).encode(errors=_RAW))
            for path, entry in seen.after.items()
            if path in touched
        }

    if changes := list(changed_paths(left_by(theirs), left_by(ours), case.table.may_write)):
        yield Check(
            "side-effects",
            "fail",
            f"it leaves other files than the reference: {some(changes)}",
            f"If they may differ, set may_write = [{brief(changes[0])}] in case.toml. "
            "A --repo tree gets one from: native-smoke add",
        )


def _compare_text(name: str, ours: str, theirs: str) -> Check:
    if ours == theirs:
        return Check(name, "pass")
    message = f"it differs {first_difference(theirs, ours, ('reference', 'this one '))}"
    if name == "stderr":  # a JVM's warnings and a logger's clock are there
        return Check(name, "warn", message)
    return Check(name, "fail", message)


def _compare_reports(ours: Report, theirs: Report, scrubs: tuple[Scrub, Scrub]) -> Check:
    groups: defaultdict[tuple[str, str], list[Difference]] = defaultdict(list)
    for difference in differences(_comparable(ours, scrubs[0]), _comparable(theirs, scrubs[1])):
        groups[path_text(difference.at, any_index=True), difference.kind].append(difference)
    if not groups:
        compared = count(len(theirs.findings), "finding") if theirs.spec.findings else "the reports"
        return Check("parity", "pass", f"{compared} compared")
    query = theirs.spec.findings
    findings = {at for at, _ in query.nodes(theirs.document)} if query else set()
    lines = [_describe(path, group, findings) for (path, _), group in list(groups.items())[:GROUPS_SHOWN]]
    if len(groups) > GROUPS_SHOWN:
        lines.append(f"and {count(len(groups) - GROUPS_SHOWN, 'more path')}")
    if all(kind == "reordered" for _, kind in groups):
        return Check("parity", "warn", "\n".join(lines))
    return Check(
        "parity", "fail", "\n".join(lines), _VOLATILE_HINT * any(kind == "differs" for _, kind in groups)
    )


def _describe(path: str, group: list[Difference], findings: set[Location]) -> str:
    first = group[0]
    depths = {len(at) for at in findings}
    inside = {one.at[:depth] for one in group for depth in depths if depth < len(one.at)} & findings
    if inside:
        share = (
            f"all {len(findings):,}"
            if len(inside) == len(findings)
            else f"{len(inside):,} of {len(findings):,}"
        )
        extent = "the only finding" if len(findings) == 1 else f"{share} findings"
    else:
        extent = count(len(group), "place")
    summary, example = {
        "missing": ("is missing", f"the reference has {brief(first.reference)}"),
        "added": ("is there, unlike in the reference,", f"is {brief(first.subject)}"),
        "differs": (
            "differs",
            f"is {brief(first.subject, 60)}; the reference has {brief(first.reference, 60)}",
        ),
        "reordered": ("is in another order", "has the same items"),
    }[first.kind]
    return f"{path} {summary} in {extent}\n  {path_text(first.at)}  {example}"


def _comparable(report: Report, scrub: Scrub) -> Any:
    """A copy without its volatile values and scratch paths."""
    volatile = {at for query in report.spec.volatile for at, _ in query.nodes(report.document)}

    def copy(value: Any, at: Location) -> Any:
        if at in volatile:
            return None
        if isinstance(value, dict):
            return {
                scrub(key): copy(item, (*at, key))
                for key, item in value.items()
                if (*at, key) not in volatile
            }
        if isinstance(value, list):
            return [copy(item, (*at, index)) for index, item in enumerate(value)]
        return scrub(value) if isinstance(value, str) else value

    return copy(report.document, ())


def _scrubber(seen: Observation, versions: Sequence[str]) -> Scrub:
    scrub = _path_scrubber(seen, versions)
    return lambda text: scrub(text).replace("\r\n", "\n")


def _path_scrubber(seen: Observation, versions: Sequence[str]) -> Scrub:
    names = {seen.binary: "{binary}", seen.repo: "{repo}", seen.scratch: "{scratch}"}
    names |= {path.replace("\\", slash): name for slash in ("/", "\\\\") for path, name in names.items()}
    names |= dict.fromkeys(sorted(versions, key=len, reverse=True), "{version}")
    names.pop("", None)

    def scrub(text: str) -> str:
        for spelling, name in names.items():
            text = text.replace(spelling, name)
        return text

    return scrub
