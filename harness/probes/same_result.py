"""`same-result`: in other surroundings, the same input gives the same files and results.

Words may be translated, dates and numbers spelt otherwise, and lines sorted otherwise. So what is compared
is what a translation keeps: numbers, and the words that come from the input.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from harness.judge import masks
from harness.judge.attempt import Attempt
from harness.judge.binary_content import archive_listing, outline_of
from harness.judge.mask_values import A_MASK, PATTERNS
from harness.judge.side_effects import changed_paths, files_of, may_write, pair_names
from harness.judge.snapshots import file_content, json_with_masks_of, report_value, split_heading
from harness.judge.step_run import StepRun, report_bytes
from harness.record.masking import merge_texts
from harness.result import Check
from harness.text import as_text, brief, decoded, some

NAME = "same-result"
_GARBLED = re.compile(r"\?|\ufffd|Ã[\x80-\xbf]|â€")
_TOKEN = re.compile(r"\d++(?:[.,\u00a0\u202f]\d++)*+|[^\W\d_]++")
_OF_THE_CLOCK = re.compile(
    rf"(?<!\d)(?:{PATTERNS['date']}|(?<![:\w.])\d\d?:\d\d(?::\d\d(?:\.\d+)?)?|T\d\d:\d\d[\d:.]*)"
    r"(?:Z| ?[+-]\d\d:?\d\d)?"
    r"|\b(?:UTC|GMT|Etc|(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?|[AP]M)\b|[+-]00:?00"
)
_OF_THE_SURROUNDINGS = re.compile(r"\{~scratch\}/home|C\.UTF-8|en_US|UTF-?8|utf-?8")
_OFFSETS = ("14", "1400", "840", "50400")  # of the far time zone
_HINT = "Likely cause: it reads or writes text by the locale's settings, or depends on HOME or the time zone."


class Output(NamedTuple):
    data: bytes
    text: str | None  # None for a binary file that is no archive
    snapshot: str = ""  # the case's own, whose masks say what may vary
    is_file: bool = False
    is_untouched: bool = False  # as it was before the run


class SameResult:
    """`reruns` gives further runs in the case's own surroundings. It is called once something differs."""

    def __init__(self, base: Attempt, reruns: Callable[[], Sequence[Attempt]]) -> None:
        self._base, self._reruns = base, reruns

    def check(self, varied: Attempt, variables: Sequence[str]) -> Check:
        """`variables` are those that the variant changes."""
        if _raw(varied) == _raw(self._base):  # a large report is costly to spell out
            return Check(NAME, "pass")
        ours, theirs = _outputs(varied), _outputs(self._base)
        for name, wanted in theirs.items():
            if (
                name in ours
                and ours[name].text == wanted.text
                and (wanted.text or ours[name].data == wanted.data)
            ):
                continue
            problem = self._difference(wanted, ours.get(name), (), variables)
            if problem and (others := self._others.get(name)) is not None:
                problem = self._difference(wanted, ours.get(name), others, variables)
            elif problem and len(ours) >= len(theirs):  # its name varies, and after/ has no mask for it
                continue
            if problem:
                return Check(NAME, "fail", f"{name} {problem}", _HINT)
        if len(ours) > len(theirs) and all(len(_outputs(one)) < len(ours) for one in self._reruns()):
            return Check(NAME, "warn", f"it also writes {some(sorted(ours.keys() - theirs.keys()))}", _HINT)
        return Check(NAME, "pass")

    @cached_property
    def _others(self) -> dict[str, list[Output]]:
        """For each name that every rerun has."""
        reruns = [_outputs(attempt) for attempt in self._reruns()]
        names = [name for name in _outputs(self._base) if all(name in outputs for outputs in reruns)]
        return {name: [outputs[name] for outputs in reruns] for name in names}

    def _difference(
        self, wanted: Output, found: Output | None, others: Sequence[Output], variables: Sequence[str]
    ) -> str | None:
        if found is None:
            return "is missing"
        if wanted.data and not found.data:
            return "is empty"
        if found.is_untouched and not wanted.is_untouched:
            return "is left as it was"
        if wanted.text is None or found.text is None:
            outline = outline_of([wanted.data, *(other.data for other in others or [wanted])])
            may_vary = "TZ" in variables or any(other.data != wanted.data for other in others)
            is_alike = may_vary and file_content(found.data, masks.Spelling(self._base.seen)).matches(outline)
            return None if is_alike else "has other bytes"
        old, new = wanted.text, found.text
        if len(old) <= masks.MAX_SNAPSHOT:
            old = merge_texts(
                [masks.with_masks_of(one.snapshot, one.text or "") for one in (wanted, *others)]
            )
        elif any(other.text != old for other in others):
            return None if len(old) / 2 < len(new) else "is cut short"
        if len(_GARBLED.findall(new)) > len(_GARBLED.findall(wanted.text)):
            known = set(wanted.text.split("\n"))
            for line in new.split("\n"):
                if line not in known and re.search(r"\?\?|\w\?\w|\ufffd|Ã[\x80-\xbf]|â€", line):
                    return f"is garbled: {brief(line)}"
        # What a tool says may rightly speak of its surroundings. What it writes may only be translated.
        is_reworded = "LC_ALL" in variables or bool(variables and not wanted.is_file)
        return self._lost(old, new, variables, is_reworded) or _shrunk(old, new, wanted.is_file)

    def _lost(self, old: str, new: str, variables: Sequence[str], is_reworded: bool) -> str | None:
        if "LC_ALL" in variables:  # as the C locale spells a name that is not ASCII
            new = re.sub(r"(?:\\[0-3][0-7]{2})+", _unescaped, new)
        there = Counter(map(_plain, _TOKEN.findall(new)))
        ignored = _clock_numbers() if "TZ" in variables else set()
        if "TZ" in variables and not there.keys().isdisjoint(_OFFSETS):
            ignored.add(_plain("0"))
        for line in old.split("\n"):
            if _OF_THE_SURROUNDINGS.search(line):
                continue
            tokens = _TOKEN.findall(_OF_THE_CLOCK.sub(" ", re.sub(rf"{A_MASK}|\{{[~a-z-]+\}}", " ", line)))
            words = [token for token in tokens if not token[0].isdigit()]
            if is_reworded and 2 * sum(word.lower() in self._input_words for word in words) <= len(words):
                tokens = [token for token in tokens if token[0].isdigit()]
            elif is_reworded:
                tokens = [
                    token for token in tokens if token[0].isdigit() or token.lower() in self._input_words
                ]
            for token in tokens:
                there[_plain(token)] -= 1
                if there[_plain(token)] < 0 and _plain(token) not in ignored:
                    return f"has lost {brief(token)}, of the line {brief(line)}"
        return None

    @cached_property
    def _input_words(self) -> set[str]:
        case = self._base.runs[0].case
        texts = [text for step in case.steps for text in (*step.args, step.table.stdin)]
        for path, entry in self._base.runs[0].start.items():
            if ".git" not in path.split("/"):
                texts += [path, as_text(entry.data) or ""]
        return {token.lower() for text in texts for token in _TOKEN.findall(text)}


def _shrunk(old: str, new: str, is_file: bool) -> str | None:
    """No translation has fewer lines, or a third of the length."""
    kept = [[line for line in text.split("\n") if line.strip() and line != masks.GAP] for text in (old, new)]
    lengths = [len(re.sub(rf"{A_MASK}|\{{~[a-z-]+\}}", "", "".join(lines)).encode()) for lines in kept]
    has_lost_lines = is_file and len(kept[1]) < len(kept[0]) - 2 * old.count(masks.ANY_ORDER)
    return "has lost much of its text" if has_lost_lines or 3 * lengths[1] < lengths[0] else None


def _plain(token: str) -> str:
    return re.sub(r"\D", "", token).lstrip("0") if token[0].isdigit() else token


def _unescaped(octals: re.Match[str]) -> str:
    return decoded(bytes(int(number, 8) for number in octals[0].split("\\")[1:]))


def _clock_numbers() -> set[str]:
    """What a clock in another zone changes, however it is printed."""
    numbers: set[str] = set()
    for moment in (datetime.now(UTC), datetime.now(UTC) - timedelta(minutes=10)):
        numbers.update(
            map(_plain, _TOKEN.findall(moment.strftime("%Y %m %d %H %I %j %b %B %Y%m%d %y%m%d %d%m%Y %m%d")))
        )
    return numbers


def _raw(attempt: Attempt) -> list[object]:
    return [(run.seen.stdout, run.seen.stderr, run.seen.report_file, run.seen.after) for run in attempt.runs]


def _outputs(attempt: Attempt) -> dict[str, Output]:
    outputs = {}
    last = attempt.runs[-1]
    free, after = last.case.table.may_write, last.case.files_after() or {}
    spelling = masks.Spelling(last.seen)
    changed = changed_paths(last.start, last.seen.after, free)
    names = {path: name for name, path in pair_names(files_of(after), last).items()}  # a name may vary
    for path, entry in files_of(last.seen.after).items():
        if path in names or not may_write(path, free):
            name = names.get(path, path)
            is_untouched = entry == last.start.get(path)
            text = as_text(entry.data) if is_untouched else _text_of(entry.data, spelling)
            snapshot = decoded(after[name].data) if name in after else ""
            outputs[name] = Output(entry.data, text, split_heading(snapshot)[1], True, is_untouched)
    for run in attempt.runs:
        for name, data in _streams(run, has_written=bool(changed)):
            label = f"{name} of step {run.step.number}" if run.step.number else name
            snapshot = run.step.snapshots[name].text if name in run.step.snapshots else ""
            snapshot = masks.plain_stream(masks.with_codes(split_heading(snapshot)[1]))
            outputs[label] = Output(data, _text_of(data, masks.Spelling(run.seen)), snapshot)
    return outputs


def _streams(run: StepRun, has_written: bool) -> Iterator[tuple[str, bytes]]:
    """stderr is a log, unless it is all that the tool yields."""
    seen = run.seen
    if run.report:
        spelling = masks.Spelling(seen)
        snapshot = run.step.snapshots.get("report")
        value = report_value(run.report, spelling, run.report.spec.volatile)
        value = json_with_masks_of(json.loads(snapshot.text), value) if snapshot else value
        yield "the report", json.dumps(value, indent=0, ensure_ascii=False).encode(errors="replace")
    if not run.report or seen.stdout != report_bytes(run.report.spec, seen):
        yield "stdout", seen.stdout
    if not run.report:
        yield "stderr", b"" if seen.stdout or has_written else seen.stderr


def _text_of(data: bytes, spelling: masks.Spelling) -> str | None:
    text = archive_listing(data) if b"\0" in data else decoded(data)
    return text and spelling.of_snapshot(masks.plain_stream(text))
