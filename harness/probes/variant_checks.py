"""What a run says of its input: where it points, whether it read a file, and what it owes a changed one."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal

from msgspec import structs

from harness.judge.attempt import Attempt, in_step
from harness.judge.observation import Observation
from harness.judge.populated import check_hollow
from harness.judge.registry import RULE_OF
from harness.judge.report import Finding, Report, sorted_places
from harness.judge.schema import check_schema
from harness.judge.side_effects import changed_paths
from harness.judge.step_run import StepRun, report_bytes
from harness.probes.derived import crash_of, has_json, is_several_documents, runs_binary
from harness.query import Query, members
from harness.result import Check, Verdict
from harness.suite.case import Place
from harness.suite.variants import MAY_BE_REJECTED, NON_ASCII, Input, Spot
from harness.text import count, decoded, some, without_colour
from harness.tree import Tree

SPOTS_A_FILE = 3
_SEARCHED = 1_000_000  # bytes of each stream
_NAMED_PLACE = re.compile(r"([\w.@+-]++)(?:(?::|\(|\"?,? line )(\d{1,9})(?:[:,] ?(?:col\w* )?(\d{1,9}))?)?")


def cited_files(attempt: Attempt) -> Counter[str]:
    """How often the reports cite each file."""
    cited: Counter[str] = Counter()
    for report in _reports(attempt):
        for finding in report.findings:
            cited.update(place.path for place in report.places(finding))
    return cited


def files_in_output(attempt: Attempt, paths: Collection[str]) -> list[str]:
    """Those that the tool names, or changes."""
    names = {found[1].rstrip(".") for found in _NAMED_PLACE.finditer(_printed(attempt))}
    before, after = attempt.runs[0].start, attempt.seen.after
    return [
        path for path in paths if posixpath.basename(path) in names or before.get(path) != after.get(path)
    ]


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
    for report in _reports(attempt):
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
        if re.search("(?i)^end|fix", str(key)):
            continue
        if type(child) is int and re.search("(?i)col|character", str(key)):
            return child
        if column := _column_in(child):
            return column
    return None


def _printed(attempt: Attempt) -> str:
    streams = []
    for run in filter(lambda run: runs_binary(run.step), attempt.runs):
        streams += [run.seen.stdout, run.seen.stderr, run.seen.report_file or b""]
    return without_colour(decoded(b"\n".join(stream[:_SEARCHED] for stream in streams)))


def _reports(attempt: Attempt) -> list[Report]:
    return [run.report for run in attempt.runs if run.report]


def outcome(attempt: Attempt) -> tuple[list[int | None], int]:
    return [run.seen.exit_code for run in attempt.runs], sum(len(r.findings) for r in _reports(attempt))


def ends_alike(one: Attempt, other: Attempt) -> bool:
    """The same exit codes and the same words, printed or written. Times, ids and order do not count."""
    if len(one.runs) != len(other.runs):
        return False
    for first, second in zip(one.runs, other.runs, strict=True):
        if first.seen.exit_code != second.seen.exit_code:
            return False
        for texts in zip(_left_by(first), _left_by(second), strict=True):
            if texts[0] != texts[1] and words_of(texts[0], first.seen) != words_of(texts[1], second.seen):
                return False
    return True


def _left_by(run: StepRun) -> list[bytes]:
    seen = run.seen
    changed = changed_paths(seen.before, seen.after, run.case.table.may_write)
    written = b"\n".join(seen.after[path].data for path in changed if path in seen.after)
    return [seen.stdout, seen.stderr, seen.report_file or b"", written]


def words_of(output: bytes, seen: Observation) -> Counter[bytes]:
    scratch_words = set(re.findall(rb"\w+", f"{seen.scratch} {seen.binary}".encode(errors="replace")))
    words = Counter(found[0] for found in re.finditer(rb"\b[A-Za-z_]{3,}+\b", output))
    for word in scratch_words:
        del words[word]
    return words


def takes_one_file(base: Attempt, given_two: Attempt) -> bool:
    """It refused the second, took only that, or made a report of each. Any other failure is a fault."""
    if any(crash_of(run) for run in given_two.runs):
        return False
    for original, run in zip(base.runs, given_two.runs, strict=False):
        if (run.seen.exit_code == 0) != (original.seen.exit_code == 0):
            return True
    if not given_two.failure:
        return given_two.verdict != "pass"
    run = given_two.runs[-1]
    original = base.runs[len(given_two.runs) - 1]
    if run.report and original.report:
        has_lost = not _all_places(original.report) <= _all_places(run.report)
        is_hollow = run.report.has_empty_object and not original.report.has_empty_object
        return has_lost and not is_hollow
    output = run.step.report and report_bytes(run.step.report, run.seen)
    return not output or not has_json(output) or is_several_documents(output)


def held_to(
    base: Attempt,
    varied: Attempt,
    changed: Collection[str],
    kind: Input,
    if_lost: Literal["fail", "warn"] | None,
) -> Attempt:
    """The attempt with only those failures that no healthy tool would have on such input."""
    checks: list[Check] = []
    for index, (original, run) in enumerate(zip(base.runs, varied.runs, strict=False)):
        if crash_of(run) and (kind == "same" or runs_binary(run.step)):
            return varied._replace(checks=(*checks, *_of_step(varied.checks, run, index)))
        own = _of_step(varied.checks, run, index)
        if kind == "same":
            checks += own
        elif not runs_binary(run.step):  # another program owes the changed input nothing
            if run.seen.exit_code != original.seen.exit_code:
                return Attempt(varied.runs[: index or 1], tuple(checks), varied.kept)
            continue
        else:
            checks += _tolerated(own, original, run, changed, kind)
        if _lists_reports(original, run) and kind != "same":
            continue
        if if_lost and original.report and run.report and "findings" not in run.step.skip:
            lost = _check_nothing_lost(original, run, changed, kind, if_lost)
            checks.append(in_step(lost, run.step.number))
    return varied._replace(checks=tuple(checks))


def _of_step(checks: Sequence[Check], run: StepRun, index: int) -> list[Check]:
    """A failed setup command has no step."""
    return [check for check in checks if check.step == run.step.number or not (index or check.step)]


def _tolerated(
    checks: list[Check], original: StepRun, run: StepRun, changed: Collection[str], kind: Input
) -> list[Check]:
    if not any(check.verdict == "fail" for check in checks):
        return checks
    verdict, reason = _how_bad(checks, original, run, changed, kind)
    tolerated = []
    for check in checks:
        if check.verdict == "fail" and verdict == "skipped":
            check = structs.replace(check, verdict=verdict, message=reason, hint="")
        elif check.verdict == "fail" and verdict == "warn":
            check = structs.replace(check, verdict=verdict, hint=f"This only warns, since {reason}.")
        tolerated.append(check)
    return tolerated


def _how_bad(
    checks: list[Check], original: StepRun, run: StepRun, changed: Collection[str], kind: Input
) -> tuple[Verdict, str]:
    """For a step that failed without a crash."""
    may_reject = kind in MAY_BE_REJECTED
    if run.step.report and not run.report:
        if has_json(report_bytes(run.step.report, run.seen) or b""):
            return "fail", ""
        is_named = names_any(run.seen, changed)
        if may_reject and is_named:
            return "skipped", "it rejected the changed input"
        has_complained = run.seen.exit_code and (run.seen.stdout + run.seen.stderr).strip()
        if has_complained and (may_reject or (kind == "repeated" and is_named)):
            return "warn", "a tool may reject such input"
        return "fail", ""
    is_fatal = any(check.verdict == "fail" and RULE_OF[check.check].fatal for check in checks)
    if is_fatal or run.report is None or _is_hollow(run.report, run.graalvm):
        return "fail", ""
    if _lists_reports(original, run):
        return "skipped", "it lists a report for each file"
    if _breaks_a_written_schema(run.report):
        return "fail", ""
    if _has_new_kind(original, run):
        verdict: Verdict = "skipped" if may_reject else "warn"
        return verdict, "the changed input brought a new kind of finding"
    if _suggests_a_file(original, run):
        return "warn", "it may be suggesting that file"
    if may_reject:
        return "warn", "a tool may garble what it says of such input"
    return "fail", ""


def _lists_reports(original: StepRun, run: StepRun) -> bool:
    """One object for one file has become a list of such objects for several."""
    if not original.report or not run.report:
        return False
    one, several = original.report.document, run.report.document
    if type(one) is not dict or type(several) is not list or len(several) < 2:
        return False
    return all(type(item) is dict and item.keys() & one.keys() for item in several)


def _suggests_a_file(original: StepRun, run: StepRun) -> bool:
    """A tool that cites lines names a file that is not there, and no line of it."""
    if not original.report or not run.report:
        return False
    absent = [place for place in _all_places(run.report) if place.path not in run.seen.before]
    cites_lines = all(place.line for place in _all_places(original.report))
    return bool(absent) and cites_lines and not any(place.line for place in absent)


def _is_hollow(report: Report, graalvm: bool | None) -> bool:
    """Outside a GraalVM image, a field that is `{}` may only be one that the sample had filled."""
    is_telling = graalvm or any(finding.value == {} for finding in report.findings)
    return bool(is_telling and check_hollow(report, graalvm))


def _breaks_a_written_schema(report: Report) -> bool:
    """One that was inferred knows only the kinds of finding in its sample."""
    schema = report.spec.schema
    return bool(schema and schema.relaxed is schema and check_schema(report).blocks)


def names_any(seen: Observation, paths: Collection[str]) -> bool:
    output = b"\n".join([seen.stdout, seen.stderr, seen.report_file or b""])
    for path in islice(paths, 50):
        name = posixpath.basename(path)
        if any(spelling.encode() in output for spelling in (name, json.dumps(name)[1:-1])):
            return True
    return False


def _check_nothing_lost(
    original: StepRun, run: StepRun, changed: Collection[str], kind: Input, verdict: Verdict
) -> Check:
    """A complaint about the changed files may rightly hide old findings, as a syntax error does."""
    base, varied = original.report, run.report
    assert base
    assert varied
    if not base.spec.findings:
        return Check("findings", "skipped", "no findings query")
    places = _all_places(varied)
    if lost := _all_places(base) - places:
        message = f"{count(len(lost), 'original location')} lost: {some(sorted_places(lost))}"
    elif len(varied.findings) < len(base.findings):
        found = count(len(varied.findings), "finding")
        message = f"{found}, where the case itself has {len(base.findings):,}"
    else:
        return Check("findings", "pass", "no original location is lost")
    if kind == "same":
        return Check("findings", verdict, message)
    has_stopped = len(varied.errors()) > len(base.errors()) or (
        names_any(run.seen, changed)
        and not any(place.path in changed for place in places)
        and (kind in MAY_BE_REJECTED or run.seen.exit_code not in (0, original.seen.exit_code))
    )
    if not (has_stopped and kind != "sound") and not _has_new_kind(original, run):
        return Check("findings", verdict, message)
    if kind in MAY_BE_REJECTED:
        return Check("findings", "skipped", "it stopped at the changed input")
    return Check("findings", "warn", message, "It objects to the changed files, which may hide the rest.")


def _all_places(report: Report) -> frozenset[Place]:
    places: set[Place] = set()
    for finding in report.findings:
        places.update(report.places(finding))
    return frozenset(places)


def _has_new_kind(original: StepRun, run: StepRun) -> bool:
    base, varied = original.report, run.report
    if base is None or varied is None:
        return False
    fields: dict[Query, None] = {}
    for wanted in original.step.findings:
        fields |= {field: None for field, value in wanted.where if isinstance(value, str)}
    kinds = {_kind(fields, finding) for finding in base.findings}
    unlike = {_substance(varied, one) for one in varied.findings if _kind(fields, one) not in kinds}
    if not unlike:
        return False
    # A serial id gives every finding its own label, so one that only repeats an original is not new.
    originals = {_substance(base, finding) for finding in base.findings}
    for substance in unlike - originals:
        is_repeat = any(substance <= known for known in originals)
        if not is_repeat:
            return True
    return False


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
        is_fingerprint = re.fullmatch(r"[0-9a-fA-F-]{16,}", value)
        if not is_of_the_place and not is_fingerprint:
            labels.append(value)
    return labels


def _substance(report: Report, finding: Finding) -> frozenset[Hashable]:
    """What it shares with its like in a copied file: severity, cited content, words with no digit."""
    cited = {(report.repo.look_up(place.path), place.line) for place in report.places(finding)}
    # Every copy's name then has a digit, like a serial id.
    words = " ".join(_texts(finding.value)).replace(NON_ASCII, "0").split()
    plain = (word for word in words if not any(map(str.isdigit, word)))
    return frozenset([("severity", str(finding.severity)), *cited, *plain])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for _, child in members(value):
        yield from _texts(child)
