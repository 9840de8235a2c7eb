"""Whom an error blames: what the tool was given, or the tool itself."""

import builtins
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from harness.judge.diagnose import Diagnosis, admissions, error_lines, own_words
from harness.text import decoded

if TYPE_CHECKING:
    from harness.judge.outcome import Observation

_SEARCHED = 20_000  # bytes at each end of a stream
_CITATION = r"(?i)(?:^\W*+|[:(])\d++[:,]\d|\bline\W{0,3}\d|^\W*+\d++ ?[|│:]"
_LABELLED = r"\W*+(?:\S++ )?\W*+(?:error|fatal|warn|bug|panic|internal|oops)"
_COMPLAINT = (
    r"invalid|unknown|unsupported|not (?:a )?(?:valid|supported|allowed)|option|must|require|conflict|only"
)


class Admission(NamedTuple):
    """A sign that the tool failed by its own fault."""

    words: str  # in lower case
    line: str
    stream: str
    shown: str  # the line, and the next if that may say more, indented to sit under a message


def is_rejection(seen: "Observation", stack: Diagnosis, usual_error: str = "") -> bool:
    """The stack follows an ordinary error: one that names the bad input or option, and admits no fault."""
    if not (stack.exception and seen.exit_code):
        return False
    is_usual = bool(usual_error) and own_exception(stack) == usual_error
    if not (is_usual or names_input(seen, stack.exception) or named_options(seen.command, stack.exception)):
        return False
    errors = ends_of(seen.stderr).lower()
    causes = [line for line in errors.splitlines() if line.lstrip().startswith(("caused by", "[cause]"))]
    said = "\n".join([stack.exception.lower(), *causes])
    signs = [*admissions("outside_findings").findall(said), *admissions("plain").findall(errors)]
    return all(_is_in_input(sign, seen) for sign in signs)


def ran_its_input(seen: "Observation") -> bool:
    """A test runner or an interpreter shows the stack of the code that it was given."""
    errors = f"{ends_of(seen.stderr)}\n{ends_of(seen.stdout)}"
    files = {path for path, entry in seen.before.items() if entry.kind == "file"}
    frames = re.findall(r'(?m)^\s+(?:File "|at (?:.*[ (])?(?:file://)?)([^"\n]+?)(?:", line |:)\d', errors)
    places = {frame[len(seen.repo) + 1 :] for frame in frames if seen.repo and frame.startswith(seen.repo)}
    places.update(re.findall(r"(?m)^(\S+):\d+: in \S", errors))  # as pytest shortens a frame
    if any(place.replace("\\", "/") in files for place in places):
        return True
    missing = re.findall(r"No module named '(\w+)'", errors)
    return any(path.partition(".")[0] in missing for path in files.intersection(seen.command))


def own_exception(stack: Diagnosis) -> str:
    """The name of the exception's class, if the tool defines it. Anything may raise one of the runtime's."""
    found = re.search(r"[\w.$]*\w(?:Error|Exception)\b", stack.exception)
    name = found[0] if found else ""
    return "" if hasattr(builtins, name) or name.startswith(("java.", "System.")) else name


def names_input(seen: "Observation", text: str) -> bool:
    """A file of the copy, or a path among the arguments."""
    paths = {path for path, entry in seen.before.items() if entry.kind == "file"}
    values = (word.rpartition("=")[2] for word in seen.command[1:])
    paths.update(value for value in values if value.startswith("./"))
    words = {word.rstrip(".") for word in re.findall(r"[\w.@+-]+", text)}
    return not words.isdisjoint(map(posixpath.basename, paths)) or "<stdin>" in text


def named_options(args: Sequence[str], text: str) -> list[str]:
    """Those of the arguments that the text has as typed, or that it complains of by their name or value."""
    typed = set(re.findall(r"(?<![\w-])--?\w[\w-]*(?:\.\w+)*", text))
    words = set()
    if re.search(_COMPLAINT, text.lower()):  # --source-map may be output.sourceMap there
        words = set(map(_squeezed, re.findall(r"(?<![\w/\\-])[A-Za-z][\w-]{2,}+(?![/\\])", text)))
    named = []
    for word, following in zip(args, [*args[1:], ""], strict=False):
        name, _, value = word.partition("=")
        value = value or ("" if following.startswith("-") else following)
        spellings = map(_squeezed, [name.removeprefix("--no-").rpartition(".")[2], value])
        if name.startswith("-") and (name in typed or not words.isdisjoint(spellings)):
            named.append(word)
    return named


def _squeezed(word: str) -> str:
    return word.lower().replace("-", "").replace("_", "")


def admissions_in(seen: "Observation") -> Iterator[Admission]:
    """A lint rule may speak of an assertion, and a diagnostic may quote anything. Neither counts."""
    for stream, data in (("stderr", seen.stderr), ("stdout", seen.stdout)):
        lines = [line.rstrip()[:2_000] for line in ends_of(data).splitlines() if line.strip()]
        is_report = data.lstrip().startswith((b"{", b"[{", b"[\n", b"[\r", b"<"))
        is_result = stream == "stdout" and seen.exit_code == 0
        for number, line in enumerate(lines):
            lower = line.strip().lower()
            if is_result and not is_report and not re.match(_LABELLED, lower):
                continue
            signs = admissions("plain").findall(lower)
            if not (signs or is_report):
                signs = admissions("outside_findings").findall(lower)
                if signs and _is_in_finding(seen, lines, number):
                    continue
                if signs and stream == "stdout" and names_input(seen, line):
                    continue
            for sign in signs:
                if not (_is_in_input(sign, seen) or ran_its_input(seen)):
                    shown = error_lines("\n".join(lines[number : number + 1 + (len(line) < 60)]))
                    yield Admission(sign, line.strip(), stream, shown)


def _is_in_finding(seen: "Observation", lines: Sequence[str], number: int) -> bool:
    """The line cites the input, or stands above a bare citation, or goes on from one."""
    near = [lines[number]]
    near += [line for line in lines[number + 1 : number + 4] if re.search(r"\d\W*$", line)]
    if re.match(r"\W|(?:help|note|info|hint):", lines[number]):
        near += lines[max(0, number - 8) : number]
    for line in near:
        if names_input(seen, line):
            if re.search(_CITATION, line) or re.search(r"\w:\d", line):
                return True
        elif re.search(_CITATION, line) and not re.search(r"\w\.\w+[:(\"]", line):  # not in its own source
            return True
    return False


def _is_in_input(words: str, seen: "Observation") -> bool:
    return any(words.encode() in entry.data.lower() for entry in seen.before.values())


def ends_of(stream: bytes) -> str:
    """As text, in the tool's own words."""
    if len(stream) > 2 * _SEARCHED:
        stream = stream[:_SEARCHED] + b"\n" + stream[-_SEARCHED:]
    return own_words(decoded(stream))
