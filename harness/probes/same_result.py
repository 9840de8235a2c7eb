"""`same-result`: in other surroundings, the same input gives the same files and results.

Words may be translated, dates and numbers spelt otherwise, and lines sorted otherwise. So what is compared
is what a translation keeps: numbers, and the words that come from the input.
"""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

from harness.judge import masks
from harness.judge.attempt import Attempt
from harness.judge.mask_values import A_MASK, PATTERNS
from harness.probes.comparison import FILE, Mismatch, Reruns, StepComparison, StepOutputs, Tolerance
from harness.record.circumstances import input_text
from harness.result import Check
from harness.text import brief, decoded, some
from harness.tree import FOLDER

NAME = "same-result"
_GARBLED = re.compile(r"\?(?=\?)|(?<=\w)\?(?=\w)|\ufffd|Ã[\x80-\xbf]|â€")
_TOKEN = re.compile(r"\d++(?:[.,\u00a0\u202f]\d++)*+|[^\W\d_]++")
_PLACEHOLDER = re.compile(rf"{A_MASK}|\{{[~a-z-]+\}}")
_OF_THE_CLOCK = re.compile(
    rf"(?<!\d)(?:{PATTERNS['date']}|(?<![:\w.])\d\d?:\d\d(?::\d\d(?:\.\d+)?)?|T\d\d:\d\d[\d:.]*)"
    r"(?:Z| ?[+-]\d\d:?\d\d)?"
    r"|\b(?:UTC|GMT|Etc|(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?|[AP]M)\b|[+-]00:?00"
)
_OF_THE_SURROUNDINGS = ("{~scratch}/home", "en_US", "UTF-8", "UTF8", "utf-8", "utf8")
_OFFSETS = ("14", "1400", "840", "50400")  # of the far time zone
_HINT = "Likely cause: it reads or writes text by the locale's settings, or depends on HOME or the time zone."


class SameResult:
    """`variables` are those that the variant changes."""

    def __init__(self, base: Attempt, variables: Sequence[str]) -> None:
        self._base, self._variables = base, variables

    def check(self, varied: Attempt, reruns: Reruns) -> Check:
        """`reruns` gives further runs in the case's own surroundings. It is called once something differs."""
        indices = range(min(len(varied.runs), len(self._base.runs)))
        steps = [StepComparison(varied, self._base, n, reruns, Tolerance(form=True)) for n in indices]
        last = steps[-1]
        ours, theirs = _files(last.ours, last), _files(last.theirs, last)
        for name in sorted(theirs):
            problem = self._problem(last, name)
            # A name may vary, though after/ has no mask for it.
            if problem and (len(ours) < len(theirs) or all(name in one.files for one in last.reruns)):
                return Check(NAME, "fail", f"{name.removeprefix(FILE)} {problem}", _HINT)
        for comparison in steps:
            run = comparison.theirs.run
            has_log = run.report or run.seen.stdout or last.theirs.changed  # stderr, beside other output
            for name in comparison.streams():
                if not (name == "stderr" and has_log) and (problem := self._problem(comparison, name)):
                    label = "the report" if name == "report" else name
                    label += f" of step {run.step.number}" if run.step.number else ""
                    return Check(NAME, "fail", f"{label} {problem}", _HINT)
        if len(ours) > len(theirs) and all(len(_files(one, last)) < len(ours) for one in last.reruns):
            more = [name.removeprefix(FILE) for name in sorted(ours - theirs)]
            return Check(NAME, "warn", f"it also writes {some(more)}", _HINT)
        return Check(NAME, "pass")

    def _problem(self, comparison: StepComparison, name: str) -> str | None:
        ours, theirs = comparison.ours, comparison.theirs
        if ours.entries.get(name, FOLDER) == FOLDER:
            return "is missing"
        if theirs.entries[name].data and not ours.entries[name].data:
            return "is empty"
        if name in theirs.changed and name not in ours.changed:
            return "is left as it was"
        return comparison.problem(name, partial(self._judge, comparison))

    def _judge(self, comparison: StepComparison, mismatch: Mismatch) -> str | None:
        old, new, is_file = mismatch.expected, mismatch.found, mismatch.name.startswith(FILE)
        if mismatch.is_binary:
            may_vary = "TZ" in self._variables  # it may hold a local time
            is_alike = may_vary and comparison.has_same_outline(mismatch.name, [comparison.theirs])
            return None if is_alike else "has other bytes"
        if mismatch.varies and len(mismatch.reference) > masks.MAX_SNAPSHOT:  # too large for masks
            return None if len(old) / 2 < len(new) else "is cut short"
        if len(_GARBLED.findall(new)) > len(_GARBLED.findall(mismatch.reference)):
            known = set(mismatch.reference.split("\n"))
            for line in new.split("\n"):
                if line not in known and _GARBLED.search(line):
                    return f"is garbled: {brief(line)}"
        return self._lost(old, new, is_file) or _shrunk(old, new, is_file)

    def _lost(self, old: str, new: str, is_file: bool) -> str | None:
        variables = self._variables
        # What a tool says may rightly speak of its surroundings. What it writes may only be translated.
        is_reworded = "LC_ALL" in variables or bool(variables and not is_file)
        if "LC_ALL" in variables:  # as the C locale spells a name that is not ASCII
            new = re.sub(r"(?:\\[0-3][0-7]{2})+", _unescaped, new)
        there = Counter(map(_plain, _TOKEN.findall(new)))
        ignored = _clock_numbers() if "TZ" in variables else set()
        if "TZ" in variables and not there.keys().isdisjoint(_OFFSETS):
            ignored.add(_plain("0"))
        for line in old.split("\n"):
            if any(word in line for word in _OF_THE_SURROUNDINGS):
                continue
            tokens = _TOKEN.findall(_OF_THE_CLOCK.sub(" ", _PLACEHOLDER.sub(" ", line)))
            for token in self._untranslatable(tokens) if is_reworded else tokens:
                there[_plain(token)] -= 1
                if there[_plain(token)] < 0 and _plain(token) not in ignored:
                    return f"has lost {brief(token)}, of the line {brief(line)}"
        return None

    def _untranslatable(self, tokens: Sequence[str]) -> list[str]:
        """A line's numbers, and its words from the input if those are most of its words."""
        words = [token for token in tokens if not token[0].isdigit()]
        given = [word for word in words if word.lower() in self._input_words]
        quoted = set(given) if 2 * len(given) > len(words) else set()
        return [token for token in tokens if token[0].isdigit() or token in quoted]

    @cached_property
    def _input_words(self) -> set[str]:
        first = self._base.runs[0]
        return {token.lower() for token in _TOKEN.findall(input_text(first.case, first.start))}


def _files(outputs: StepOutputs, comparison: StepComparison) -> set[str]:
    """Those that it has, of all that it or either side changed."""
    names = outputs.changed.union(comparison.files())
    return {name for name in names if outputs.files.get(name, FOLDER) != FOLDER}


def _shrunk(old: str, new: str, is_file: bool) -> str | None:
    """No translation has fewer lines, or a third of the length."""
    kept = [[line for line in text.split("\n") if line.strip() and line != masks.GAP] for text in (old, new)]
    lengths = [len(_PLACEHOLDER.sub("", "".join(lines)).encode(errors="replace")) for lines in kept]
    has_lost_lines = is_file and len(kept[1]) < len(kept[0]) - 2 * old.count(masks.ANY_ORDER)
    return "has lost much of its text" if has_lost_lines or 3 * lengths[1] < lengths[0] else None


def _plain(token: str) -> str:
    return "".join(filter(str.isdigit, token)).lstrip("0") if token[0].isdigit() else token


def _unescaped(octals: re.Match[str]) -> str:
    return decoded(bytes(int(number, 8) for number in octals[0].split("\\")[1:]))


def _clock_numbers() -> set[str]:
    """What a clock in another zone changes, however it is printed."""
    now, form = datetime.now(UTC), "%Y %m %d %H %I %j %b %B %Y%m%d %y%m%d %d%m%Y %m%d"
    return set(map(_plain, _TOKEN.findall(f"{now:{form}} {now - timedelta(minutes=10):{form}}")))
