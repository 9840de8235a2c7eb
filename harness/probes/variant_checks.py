"""Where a run points in its input, and how a run on changed input is judged beside the case's own."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.judge.attempt import Attempt, in_step
from harness.judge.json_diff import leaves
from harness.judge.outcome import Observation, StepRun, report_bytes
from harness.judge.parsing import count_documents
from harness.judge.report import Finding, Report, sorted_places
from harness.judge.report_checks import check_hollow, check_schema
from harness.judge.side_effects import changed_paths
from harness.probes.derived import has_crashed, runs_binary
from harness.probes.json_output import has_json
from harness.query import Query, members
from harness.result import Check, Verdict
from harness.suite.case import Place
from harness.suite.variants import NON_ASCII, Input, Spot
from harness.text import count, decoded, some, without_colour
from harness.tree import Tree

SPOTS_A_FILE = 3
_SEARCHED = 1_000_000  # bytes of each stream
_WORD = re.compile(rb"\b[A-Za-z_]{3,}+\b")
_NAMED_PLACE = re.compile(r"([\w.@+-]++)(?:(?::|\(|\"?,? line )(\d{1,9})(?:[:,] ?(?:col\w* )?(\d{1,9}))?)?")


def cited_files(attempt: Attempt) -> Counter[str]:
    """How often the reports cite each file."""
    cited: Counter[str] = Counter()
    for run in attempt.runs:
        cited.update(place.path for place in _citations(run))
    return cited


def _citations(run: StepRun) -> Iterator[Place]:
    if run.report:
        for finding in run.report.findings:
            yield from run.report.places(finding)


def files_in_output(attempt: Attempt, paths: Collection[str]) -> list[str]:
    """Those that the tool names, or changes."""
    names = {found[1].rstrip(".") for found in _NAMED_PLACE.finditer(_printed(attempt))}
    old, new = attempt.runs[0].start, attempt.seen.after
    return [path for path in paths if posixpath.basename(path) in names or old.get(path) != new.get(path)]


def cites_a_line(seen: Observation) -> bool:
    """Of a file in the copy."""
    places = _NAMED_PLACE.finditer(decoded(seen.stdout + b"\n" + seen.stderr))
    return not {found[1] for found in places if found[2]}.isdisjoint(map(posixpath.basename, seen.before))


def find_spots(attempt: Attempt, files: Tree) -> dict[str, list[Spot]]:
    """A few lines of each file: those that are cited, or else printed, or else its first and last."""
    lines = {path: entry.data.splitlines() for path, entry in files.items()}
    printed = _printed(attempt)
    found: dict[str, dict[int, Spot]] = {path: {} for path in files}
    for spot in _cited_spots(attempt, files, printed):
        own = found.get(spot.path)
        if own is not None and len(own) < SPOTS_A_FILE and 1 <= spot.line <= len(lines[spot.path]):
            own.setdefault(spot.line, spot)
    printed_lines = {line.strip().encode() for line in re.split(r"\n|(?<=\w):| \| ", printed)}
    spots = {}
    for path, own in found.items():
        texts = {n: line.strip() for n, line in enumerate(lines[path], 1) if not line.startswith(b"#!")}
        filled = [number for number, text in texts.items() if text]
        quoted = [number for number in filled if texts[number] in printed_lines]
        guessed = quoted[:SPOTS_A_FILE] or sorted({*filled[:1], *filled[-1:]})
        spots[path] = list(own.values()) or [Spot(path, number) for number in guessed]
    return spots


def _cited_spots(attempt: Attempt, paths: Collection[str], printed: str) -> Iterator[Spot]:
    for report in filter(None, (run.report for run in attempt.runs)):
        for finding in islice(report.findings, 1000):
            for place in sorted(report.places(finding), key=str):
                if place.line:
                    yield Spot(place.path, place.line, _column_in(finding.value) or 1)
    by_name = {posixpath.basename(path): path for path in paths}
    for found in _NAMED_PLACE.finditer(printed):
        if found[2] and found[1] in by_name:
            yield Spot(by_name[found[1]], int(found[2]), int(found[3] or 1))


def _column_in(value: Any) -> int | None:
    """The first column in a finding, leaving out those of ends and of fixes."""
    for key, child in members(value):
        name = str(key).lower()
        if name.startswith("end") or "fix" in name:
            continue
        if type(child) is int and ("col" in name or "character" in name):
            return child
        if column := _column_in(child):
            return column
    return None


def _printed(attempt: Attempt) -> str:
    streams = []
    for run in filter(lambda run: runs_binary(run.step), attempt.runs):
        streams += [run.seen.stdout, run.seen.stderr, run.seen.report_file or b""]
    return without_colour(decoded(b"\n".join(stream[:_SEARCHED] for stream in streams)))


def ends_alike(one: Sequence[StepRun], other: Sequence[StepRun]) -> bool:
    """The same exit codes and the same words, printed or written. Times, ids and order do not count."""
    return list(map(_ending_of, one)) == list(map(_ending_of, other))


def _ending_of(run: StepRun) -> tuple[int | None, list[Counter[bytes]]]:
    seen = run.seen
    changed = changed_paths(seen.before, seen.after, run.case.table.may_write)
    written = b"\n".join(seen.after[path].data for path in changed if path in seen.after)
    of_paths = set(_WORD.findall(f"{seen.scratch} {seen.binary}".encode(errors="replace")))
    words = []
    for output in (seen.stdout, seen.stderr, seen.report_file or b"", written):
        words.append(Counter(found[0] for found in _WORD.finditer(output) if found[0] not in of_paths))
    return seen.exit_code, words


def takes_one_file(base: Attempt, given_two: Attempt) -> bool:
    """It refused the second, took only that, or made a report of each. Any other failure is a fault."""
    if any(has_crashed(run) for run in given_two.runs):
        return False
    for original, run in zip(base.runs, given_two.runs, strict=False):
        if (run.seen.exit_code == 0) != (original.seen.exit_code == 0):
            return True
    if not given_two.failure:
        return given_two.verdict != "pass"
    run = given_two.runs[-1]
    original = base.runs[len(given_two.runs) - 1]
    if run.report and original.report:
        has_lost = not set(_citations(original)).issubset(_citations(run))
        is_hollow = run.report.has_empty_object and not original.report.has_empty_object
        return has_lost and not is_hollow
    output = run.step.report and report_bytes(run.step.report, run.seen)
    return not output or not has_json(output) or count_documents(output) > 0


def names_any(seen: Observation, paths: Collection[str]) -> bool:
    output = b"\n".join([seen.stdout, seen.stderr, seen.report_file or b""])
    for path in islice(paths, 50):
        name = posixpath.basename(path)
        if any(spelling.encode() in output for spelling in (name, json.dumps(name)[1:-1])):
            return True
    return False


class _Change(NamedTuple):
    """A step's run on changed input, beside its run in the case."""

    original: StepRun
    run: StepRun
    paths: Collection[str]  # of the changed files


class _Row(NamedTuple):
    applies: Callable[[_Change], bool]
    valid: Verdict
    duplicated: Verdict
    malformed: Verdict
    reason: str = ""


def held_to(base: Attempt, varied: Attempt, changed: Collection[str], kind: Input) -> Attempt:
    """The attempt with only those failures that no healthy tool would have on such input."""
    checks: list[Check] = []
    for index, (original, run) in enumerate(zip(base.runs, varied.runs, strict=False)):
        if kind != "same" and not runs_binary(run.step):  # another program need not cope with the change
            if run.seen.exit_code != original.seen.exit_code:
                return Attempt(varied.runs[: index or 1], tuple(checks), varied.kept)
            continue
        # A failed setup command has no step.
        own = [check for check in varied.checks if check.step == run.step.number or not (index or check.step)]
        change = _Change(original, run, changed)
        if has_crashed(run):
            checks += own
            break
        checks += _graded(own, _BAD_REPORT if run.report else _NO_REPORT, change, kind)
        if kind != "malformed" and (lost := _check_nothing_lost(change)):
            (lost,) = _graded([lost], _LOST_LOCATION, change, kind)
            if kind == "unusual" and lost.verdict == "fail":
                lost = replace(lost, verdict="warn")
            checks.append(in_step(lost, run.step.number))
    return varied._replace(checks=tuple(checks))


def _graded(checks: list[Check], table: Sequence[_Row], change: _Change, kind: Input) -> list[Check]:
    """The first row that applies gives the verdict of what failed. With none, the failure stands."""
    is_graded = kind != "same" and any(check.verdict == "fail" for check in checks)
    row = next((row for row in table if is_graded and row.applies(change)), None)
    if row is None:
        return checks
    verdict = {"valid": row.valid, "duplicated": row.duplicated}.get(kind, row.malformed)
    graded = []
    for check in checks:
        if check.verdict == "fail" and verdict == "skipped":
            check = replace(check, verdict=verdict, message=row.reason, hint="")
        elif check.verdict == "fail" and verdict == "warn":
            check = replace(check, verdict=verdict, hint=f"This only warns, since {row.reason}.")
        graded.append(check)
    return graded


def _check_nothing_lost(change: _Change) -> Check | None:
    base, varied = change.original.report, change.run.report
    if not (base and varied and base.spec.findings) or "findings" in change.run.step.skip:
        return None
    if lost := frozenset(_citations(change.original)).difference(_citations(change.run)):
        message = f"{count(len(lost), 'original location')} lost: {some(sorted_places(lost))}"
    elif len(varied.findings) < len(base.findings):
        found = count(len(varied.findings), "finding")
        message = f"{found}, where the case itself has {len(base.findings):,}"
    else:
        return Check("findings", "pass", "no original location is lost")
    return Check("findings", "fail", message)


def _has_broken_json(change: _Change) -> bool:
    """Where the step has no report, only a check of its JSON can have failed."""
    spec = change.run.step.report
    return spec is None or has_json(report_bytes(spec, change.run.seen) or b"")


def _complains(change: _Change) -> bool:
    seen = change.run.seen
    return change.run.outcome != "worked" and bool(seen.stdout.strip() or seen.stderr.strip())


def _names_it(change: _Change) -> bool:
    return names_any(change.run.seen, change.paths)


def _only_names_it(change: _Change) -> bool:
    """It names a changed file, and has no finding there."""
    return _names_it(change) and not any(place.path in change.paths for place in _citations(change.run))


def _stops_at_it(change: _Change) -> bool:
    original, run, _ = change
    if original.report and run.report and len(run.report.errors()) > len(original.report.errors()):
        return True
    return run.seen.exit_code not in (0, original.seen.exit_code) and _only_names_it(change)


def _is_hollow(change: _Change) -> bool:
    """Outside a GraalVM image, a field that is `{}` may only be one that the sample had filled."""
    report, graalvm = change.run.report, change.run.graalvm
    assert report
    is_telling = graalvm or any(finding.value == {} for finding in report.findings)
    return bool(is_telling and check_hollow(report, graalvm))


def _lists_reports(change: _Change) -> bool:
    """One object for one file has become a list of such objects for several."""
    one, several = (run.report and run.report.document for run in (change.original, change.run))
    if type(one) is not dict or type(several) is not list or len(several) < 2:
        return False
    return all(type(item) is dict and item.keys() & one.keys() for item in several)


def _breaks_a_written_schema(change: _Change) -> bool:
    """One that was inferred knows only the kinds of finding in its sample."""
    report = change.run.report
    assert report
    schema = report.spec.schema
    return bool(schema and schema.relaxed is schema and check_schema(report).blocks)


def _suggests_a_file(change: _Change) -> bool:
    """A tool that cites lines names a file that is not there, and no line of it."""
    absent = [place for place in _citations(change.run) if place.path not in change.run.seen.before]
    cites_lines = all(place.line for place in _citations(change.original))
    return bool(absent) and cites_lines and not any(place.line for place in absent)


def _has_new_kind(change: _Change) -> bool:
    base, varied = change.original.report, change.run.report
    if base is None or varied is None:
        return False
    fields: dict[Query, None] = {}
    for wanted in change.original.step.findings:
        fields |= {field: None for field, value in wanted.where if isinstance(value, str)}
    kinds = {_kind(fields, finding) for finding in base.findings}
    unlike = {_substance(varied, one) for one in varied.findings if _kind(fields, one) not in kinds}
    # A serial id gives every finding its own label, so one that only repeats an original is not new.
    originals = {_substance(base, finding) for finding in base.findings} if unlike else set()
    return any(not any(substance <= known for known in originals) for substance in unlike - originals)


def _kind(fields: Collection[Query], finding: Finding) -> Hashable:
    """Its severity, and the fields by which the case tells findings apart."""
    return str(finding.severity), *([str(field.first(finding.value)) for field in fields] or _labels(finding))


def _labels(finding: Finding) -> list[str]:
    """Failing those, its one-word fields, such as a rule's id, that do not depend on the place."""
    values = finding.value.values() if isinstance(finding.value, dict) else ()
    paths = [location.path for location in finding.locations if isinstance(location.path, str)]
    snippets = [location.snippet for location in finding.locations]
    labels = []
    for value in values:
        if not isinstance(value, str) or len(value.split()) != 1:
            continue
        is_of_the_place = value in snippets or any(path in value for path in paths)
        is_fingerprint = len(value) >= 16 and not value.lower().strip("0123456789abcdef-")
        if not is_of_the_place and not is_fingerprint:
            labels.append(value)
    return labels


def _substance(report: Report, finding: Finding) -> frozenset[Hashable]:
    """What it shares with its like in a copied file: severity, cited content, words with no digit."""
    cited = {(report.repo.look_up(place.path), place.line) for place in report.places(finding)}
    texts = [leaf for _, leaf in leaves([finding.value]) if isinstance(leaf, str)]
    # Every copy's name then has a digit, like a serial id.
    words = " ".join(texts).replace(NON_ASCII, "0").split()
    plain = (word for word in words if not any(map(str.isdigit, word)))
    return frozenset([("severity", str(finding.severity)), *cited, *plain])


# The table of docs/explore.md. Each row has the verdicts on valid, duplicated and malformed input.
_REPORT_A_FILE = _Row(_lists_reports, "skipped", "skipped", "skipped", "it lists a report for each file")
_NEW_KIND = _Row(_has_new_kind, "warn", "warn", "skipped", "the changed input brought a new kind of finding")
_NO_REPORT = (
    _Row(_has_broken_json, "fail", "fail", "fail"),
    _Row(lambda one: _complains(one) and _names_it(one), "fail", "warn", "skipped", "it rejected the input"),
    _Row(_names_it, "fail", "fail", "skipped", "it rejected the input"),
    _Row(_complains, "fail", "fail", "warn", "a tool may reject such input"),
)
_BAD_REPORT = (
    _Row(_is_hollow, "fail", "fail", "fail"),
    _REPORT_A_FILE,
    _Row(_breaks_a_written_schema, "fail", "fail", "fail"),
    _NEW_KIND,
    _Row(_suggests_a_file, "warn", "warn", "warn", "it may be suggesting that file"),
    _Row(lambda change: True, "fail", "fail", "warn", "a tool may garble what it says of such input"),
)
_LOST_LOCATION = (
    _REPORT_A_FILE,
    _NEW_KIND,
    _Row(_stops_at_it, "fail", "warn", "skipped", "it stopped at the changed input"),
    _Row(_only_names_it, "fail", "fail", "skipped", "it stopped at the changed input"),
)
