"""From a symptom to its likely cause and fix. A new message is a row in signatures.toml."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harness.text import clip, first_lines, without_colour

SIGNATURES = Path(__file__).with_name("signatures.toml")

_NEAR = 20_000  # how far from a frame the rest of its trace is sought
_LONGEST_TRACE = 300_000  # one that shows each frame's source and variables
_BEFORE_NEEDLE = 1_000  # a match begins at most this far before its needle
_LONGEST_LEAD = 160
_LONGEST_REST = 4_000
_MAX_LINES = 4
_CAUSED_BY = r"(?m)^Caused by: [\w$]+\.[\w$.]+.*(?:\n\s+at .*)?"
_DRAWING = " \t\r" + "".join(map(chr, range(0x2500, 0x2580)))
_SOURCE_LINE = r"\W*+$|[>❱]? ?\d{1,9}+(?: ?[|│]|: )"

# What a logger puts before each line is made of these. FILE:LINE: is not among them: it marks a remark.
_LOGGERS_WORDS = (
    r"\[[^\]\n]{1,100}+\]:?",  # [ERROR], [main]
    r"\(\w[\w .:-]{0,40}+\)",
    r"[A-Z]?\d[\d:.,/TZ+-]{0,40}+(?:[AP]M)?(?=[ \t])",  # a date, a time, a process
    r"(?i:fatal|severe|critical|err(?:or?)?|warn(?:ing)?|info|debug|trace|std(?:err|out))\b[:!]?",
    r"(?:FTL|WRN|INF|DBG|npm)\b",
    r"[\w./-]{1,100}+(?:::?[A-Za-z_][\w.]{0,60}+){0,6}(?:\[\d{1,10}+\])?(?::| {0,20}+[|>-])(?=\s)",  # a name
    r"[\w.-]{1,100}+:\d{1,9}+\]",  # glog's
    r"[|│┃>-]",
)
_LOGGERS_PREFIX = rf"(?:(?:[ \t]{{0,8}}+(?>{'|'.join(_LOGGERS_WORDS)})){{1,8}}? ?[ \t]{{0,8}}?)??"
_LOGGED_STRING = r'(?:(?<=[=:])|(?<=: ))"(?:[^"\\\n]|\\.)*+"?'
_LOG_LEAD = r"(?i)\b(?:warn|warning|info|debug|trace|note|hint|help)\b|\.[a-z]\w*:\d+:"
_ERROR_WORDS = ("error", "fatal", "exception", "caused by", "fail", "panic")
_PACKAGE_NAME = "abcdefghijklmnopqrstuvwxyz0123456789_."
_MESSAGES = ("fatal", "error", "hint")
_ALL_MEMBERS = {"allDeclaredConstructors": True, "allDeclaredMethods": True, "allDeclaredFields": True}
_REGISTERED = {
    "type": {},
    "whole-type": _ALL_MEMBERS,
    "allocated-type": {"unsafeAllocated": True},
    "serializable-type": {"serializable": True},
    "jni": {"jniAccessible": True, **_ALL_MEMBERS},
}

Quoted = Callable[[str], bool]


class Diagnosis(Struct, frozen=True):
    quote: str  # the binary's own error
    hint: str
    known_message: str = ""  # what names the cause within a stack trace, whichever way led there
    blames_machine: bool = False  # the test machine is at fault, not the release
    page_size: bool = False  # the message says that the binary cannot run with pages of this size
    exception: str = ""  # its whole message, if this is a stack that may follow an ordinary error


class CrashSignature(Struct, frozen=True, forbid_unknown_fields=True):
    """A row of signatures.toml, which describes the fields."""

    kind: Literal["fatal", "error", "hint", "trace", "ignored"]
    needles: tuple[str, ...]
    line_start: tuple[str, ...] = ()
    anywhere: tuple[str, ...] = ()
    only_with: tuple[str, ...] = ()
    exception: bool = False
    message_above: str = ""
    message_below: str = ""
    cause: str = ""
    fix: str = ""
    entry: str = ""
    blames_machine: bool = False
    page_size: bool = False


class _Found(Struct, frozen=True):
    row: CrashSignature
    match: re.Match[str]
    prefix: str  # the logger's

    def before_on_line(self) -> str:
        start = self.match.start()
        return self.match.string[max(0, start - _LONGEST_LEAD) : start].rpartition("\n")[2]

    def to_end_of_line(self) -> str:
        return _rest_of_line(self.match.string, self.match.start() + len(self.prefix)).strip()

    def is_shown_as_error(self) -> bool:
        """Not in a log line of a lower level, a remark on FILE:LINE:, or the middle of a sentence."""
        lead = self.prefix
        if not lead:
            lead = self.before_on_line().rstrip(_PACKAGE_NAME)
            if not lead.strip() or lead.endswith(("]", "}")):  # at the start, or straight after a report
                return True
            if not any(word in lead.lower() for word in _ERROR_WORDS):
                return False
        return not re.search(_LOG_LEAD, lead)

    def lines(self) -> list[str]:
        lead = self.before_on_line()
        if len(lead) == _LONGEST_LEAD:
            lead = "…" + lead[-60:]
        return _lines(lead + self.match[0] + _rest_of_line(self.match.string, self.match.end()))

    def trace(self) -> tuple[list[str], list[str]]:
        """The lines of a trace's message, and its innermost frame."""
        text, start = self.match.string, self.match.start()
        if self.row.message_above:
            above = text[max(0, start - _NEAR) : start - len(self.before_on_line())]
            # `.*` takes the rest of the line, so that a wrapped exception is quoted from its start.
            messages = list(re.finditer(rf"(?:{self.row.message_above}).*", above, re.MULTILINE))
            return _lines(above[messages[-1].start() :]) if messages else _lines(above)[-2:], self.lines()
        message, frame = self.lines(), []
        if self.row.message_below:  # of several exceptions in a chain, the last is the one that ended it
            lines = text[start : start + _LONGEST_TRACE].split("\n")
            innermost = lines[0]
            for number, line in enumerate(lines):
                if self.match.re.match(line):
                    innermost = line
                elif innermost and re.match(self.row.message_below, line[len(self.prefix) :]):
                    message = _lines("\n".join(takewhile(str.strip, lines[number : number + 6])))
                    frame, innermost = [] if "Traceback" in innermost else _lines(innermost), ""
        return message, frame

    def hint(self) -> str:
        groups = self.match.groupdict("")
        names = {group: clip(value, 200) for group, value in groups.items()}
        hint = f"Likely cause: {self.row.cause}\nFix: {self.row.fix}".format_map(names)
        if self.row.entry:
            entry = _metadata_entry(self.row.entry, groups)
            hint += f"\nAdd to reachability-metadata.json:\n{json.dumps(entry)}"
        return hint

    def diagnosis(self, lines: list[str], known_message: str = "") -> Diagnosis:
        quote = "\n".join(clip(line, 300) for line in lines[:_MAX_LINES])
        return Diagnosis(quote, self.hint(), known_message, self.row.blames_machine, self.row.page_size)


def find_crash(text: str, quoted: Quoted | None = None) -> Diagnosis | None:
    """A stack trace or a known runtime error, which fails a case whatever its exit code.

    `quoted` is asked about the rest of a match's line. True means that the tool is quoting its input.
    """
    if not text:
        return None
    text = own_words(text)
    if message := _first(("fatal", "error"), text, quoted, as_crash=True):
        return message.diagnosis(message.lines())
    trace = _first(("trace",), text, quoted)
    return _diagnose_trace(trace, quoted) if trace else None


def own_words(text: str) -> str:
    """Without colours, and without the trace in which a launcher only passes on an exit code."""
    text = without_colour(text)
    for _, pattern in _candidates(("ignored",), text):
        text = pattern.sub("", text, count=1)
    return text


def with_logged_lines(log: str) -> str:
    """A JSON or logfmt logger puts a whole trace in one quoted string. This adds the lines of each."""
    if "\\n" not in log:
        return log
    texts = [log]
    for string in re.finditer(_LOGGED_STRING, log):
        if "\\n" in string[0]:
            with suppress(ValueError):
                texts.append(json.loads(string[0], strict=False))
    return "\n".join(texts)


def explain(text: str) -> str:
    """The hint for a run that has already failed. It heeds messages that a healthy tool may print too."""
    if crash := find_crash(text):
        return crash.hint
    found = _first(_MESSAGES, without_colour(text), None)
    return found.hint() if found else ""


def error_lines(text: str, most: int = 4) -> str:
    """What says why a run failed, indented to sit under a message: from its first error on, or its start."""
    if crash := find_crash(text[-_LONGEST_TRACE:]):
        return first_lines(crash.quote, most)
    lines = _lines(own_words(text[-_LONGEST_TRACE:]))
    is_error = [any(word in line.lower() for word in _ERROR_WORDS) for line in lines]
    start = is_error.index(True) if any(is_error) and not any(is_error[:most]) else 0
    return first_lines("\n".join(lines[start : start + most]), most)


@cache
def admissions(name: str) -> re.Pattern[str]:
    """A list of [admissions], for text in lower case."""
    return re.compile(rf"(?m)(?<![a-z])(?:{'|'.join(_section('admissions')[name])})(?![a-z])")


def explain_symptom(name: str) -> str:
    """`name` is a signal, a Windows status with or without its number, or another in [[symptom]]."""
    for symptom in _section("symptom"):
        if name.partition(" ")[0] in symptom["names"]:
            return f"Likely cause: {symptom['cause']}\nFix: {symptom['fix']}"
    return ""


def explain_hollow(graalvm: bool | None) -> str:
    """Why a report holds `{}`. `graalvm` says whether the file is such an image, and is None if unknown."""
    return explain_symptom({True: "hollow-graalvm", False: "hollow-not-graalvm", None: "hollow"}[graalvm])


def _diagnose_trace(trace: _Found, quoted: Quoted | None) -> Diagnosis:
    """A message that is harmless by itself may still name the cause of the trace that it is part of."""
    message, innermost = trace.trace()
    lines = [*message[: _MAX_LINES - 2], *innermost] if innermost else message
    text, frame = trace.match.string, trace.match.start()
    start = text.rfind(lines[0], max(0, frame - _NEAR), frame + len(lines[0]))
    if start < 0:
        start = frame
    cause = _first(_MESSAGES, text[start : frame + _NEAR], quoted)
    if not cause:
        if below := re.compile(_CAUSED_BY).findall(text, frame, frame + _NEAR):  # a wrapper says little
            lines = [lines[0], *_lines(below[-1])]
        return replace(trace.diagnosis(lines), exception="\n".join(message) if trace.row.exception else "")
    if not any(cause.match[0] in line for line in lines[:_MAX_LINES]):
        lines = [*lines[:2], *cause.lines()]
    return cause.diagnosis(lines, cause.to_end_of_line())


def _first(kinds: tuple[str, ...], text: str, quoted: Quoted | None, as_crash: bool = False) -> _Found | None:
    for row, pattern in _candidates(kinds, text):
        if row.only_with and not any(word in text for word in row.only_with):
            continue
        first_needle = min(text.find(needle) for needle in row.needles if needle in text)
        start = max(0, first_needle - _BEFORE_NEEDLE)
        while match := pattern.search(text, start):
            start = match.start() + 1  # a match that is passed over must not hide one that it overlaps
            found = _Found(row, match, match.groupdict().get("prefix") or "")
            if as_crash and row.kind == "error" and not found.is_shown_as_error():
                continue
            if not (quoted and quoted(found.to_end_of_line())):
                return found
    return None


def _metadata_entry(kind: str, groups: dict[str, str]) -> dict[str, Any]:
    """`kind` is a signature's `entry`, and `groups` are those of its match."""
    name = groups["name"]
    if kind == "bundle":
        return {"resources": [{"bundle": name}]}
    if kind == "resource":
        module = {"module": groups["module"]} if groups.get("module") else {}
        return {"resources": [{**module, "glob": name.lstrip("/")}]}
    if kind == "proxy":
        interfaces = name.replace("interface ", "").replace(",", " ").split()
        return {"reflection": [{"type": {"proxy": [each.strip("'\"") for each in interfaces]}}]}
    # The class is `a.B` in `a/B`, `a.B#m(int)`, `public void a.B.m(int)` and `private int a.B.f`.
    name = name.partition("(")[0].partition("#")[0].rpartition(" ")[2].replace("/", ".")
    up_to_class = re.match(r"(?:[^A-Z.][^.]*+\.)*+[A-Z][^.]*+", name)
    return {"reflection": [{"type": up_to_class[0] if up_to_class else name, **_REGISTERED[kind]}]}


def _rest_of_line(text: str, start: int) -> str:
    return text[start : start + _LONGEST_REST].partition("\n")[0]


def _lines(text: str) -> list[str]:
    """Without box drawing, and without the source that a tool prints beside its error."""
    lines = [line.strip(_DRAWING) for line in text.split("\n")]
    return [line for line in lines if not re.match(_SOURCE_LINE, line)] or list(filter(None, lines))


# Every healthy run is searched, and parsing the whole file would take several times as long as that.
# So each table stays text until one of its needles is seen.


def _candidates(kinds: tuple[str, ...], text: str) -> Iterator[tuple[CrashSignature, re.Pattern[str]]]:
    for kind, needles, table in _index():
        if kind in kinds:
            for needle in needles:
                if needle in text:
                    yield _signature(table)
                    break


@cache
def _tables() -> list[str]:
    return ["[" + table for table in SIGNATURES.read_text(encoding="utf-8").split("\n[")[1:]]


@cache
def _index() -> list[tuple[str, list[str], str]]:
    """Each signature's kind, needles and table."""
    read_json = json.JSONDecoder().raw_decode
    index = []
    for table in _tables():
        if table.startswith("[signature."):
            kind, _ = read_json(table.partition("\nkind = ")[2])
            needles, _ = read_json(table.partition("\nneedles = ")[2])
            index.append((kind, needles, table))
    return index


@cache
def _section(name: str) -> Any:
    tables = [table for table in _tables() if table.lstrip("[").startswith(name)]
    return msgspec.toml.decode("\n".join(tables))[name]


@cache
def _signature(table: str) -> tuple[CrashSignature, re.Pattern[str]]:
    (fields,) = msgspec.toml.decode(table)["signature"].values()
    row = msgspec.convert(fields, CrashSignature)
    forms = list(row.anywhere)
    if row.line_start:
        forms.insert(0, f"^(?P<prefix>{_LOGGERS_PREFIX})(?:{'|'.join(row.line_start)})")
    return row, re.compile("|".join(forms) % _section("parts"), re.MULTILINE)
