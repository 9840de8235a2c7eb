"""Cuts a failing run down to the least that still fails, and writes it as a command to paste."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from harness.judge.outcome import StepRun
from harness.probes.derived import derive
from harness.run.session import Session, command_line
from harness.suite.case import Case
from harness.text import as_text, count, format_size, printable, some
from harness.tree import Entry, Tree

Item = TypeVar("Item")
_PIECES = (rb"[^()]*\(|[^()]*\)|[^()]+", rb"\S+\s*|\s+", rb"\w{1,20}|[\xc0-\xff][\x80-\xbf]*|[\s\S]")
_MOST_TOKENS = 1_000
_LONGEST_SHOWN = 2_000  # bytes of input


def fewest(items: Sequence[Item], fails: Callable[[Sequence[Item]], bool]) -> Sequence[Item]:
    """Takes out halves, then quarters and so on, as long as the rest fails."""
    size = max(len(items) // 2, 1)
    while items:
        start = 0
        while start < len(items):
            rest = [*items[:start], *items[start + size :]]
            if fails(rest):
                items = rest
            else:
                start += size
        if size == 1:
            break
        size = (size + 1) // 2
    return items


def smallest_files(case: Case, fails: Callable[[Case], bool]) -> None:
    """`fails` keeps the last that did. A file that an argument names stays, if only empty."""
    files = case.files()
    plain = [path for path, entry in files.items() if entry.kind == "file" and ".git" not in path.split("/")]
    named = {path for path in plain if any(word.endswith(path) for word in case.steps[-1].args)}

    def only(kept: Sequence[str]) -> dict[str, Entry]:
        gone = set(plain).difference(kept)
        rest = {path: entry for path, entry in files.items() if path not in gone and entry.kind != "folder"}
        folders = {path: entry for path, entry in files.items() if entry.kind == "folder" and ".git" in path}
        return rest | folders | dict.fromkeys(named & gone, Entry())

    def fails_with(path: str, data: bytes) -> bool:
        return fails(derive(case, files=least | {path: least[path]._replace(data=data)}))

    if not plain or fails(derive(case, files=only([]))):
        return
    needed = fewest(plain, lambda kept: bool(kept) and fails(derive(case, files=only(kept))))
    least = only(needed)
    for path in needed:
        least[path] = least[path]._replace(data=_smallest_text(least[path].data, partial(fails_with, path)))


def _smallest_text(data: bytes, fails: Callable[[bytes], bool]) -> bytes:
    """By indented blocks, which mostly keeps it valid. Then by lines, pairs of brackets and words."""

    def without_some(pieces: Sequence[bytes]) -> bytes:
        return b"".join(fewest(pieces, lambda rest: fails(b"".join(rest))))

    for depth in sorted({_indent(line) for line in data.splitlines() if line.strip()})[:4]:
        data = _without_blocks(data, depth, fails)
    data = without_some(data.splitlines(keepends=True))
    for pattern in _PIECES:
        if len(pieces := re.findall(pattern, data)) <= _MOST_TOKENS:
            data = without_some(pieces)
    return data


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _without_blocks(data: bytes, depth: int, fails: Callable[[bytes], bool]) -> bytes:
    """A block is a line at that depth, with the deeper ones below it and its closing bracket."""
    numbered, block, blocks = [], 0, 0  # 0 stands for what is in no block
    for line in data.splitlines(keepends=True):
        if line.strip() and _indent(line) < depth:
            block = 0
        elif line.strip() and _indent(line) == depth and line.strip()[:1] not in b")]}*":
            block = blocks = blocks + 1
        numbered.append((block, line))

    def text_of(kept: Sequence[int]) -> bytes:
        wanted = {0, *kept}
        return b"".join(line for block, line in numbered if block in wanted)

    return text_of(fewest(range(1, blocks + 1), lambda kept: fails(text_of(kept))))


def how_to_repeat(session: Session, run: StepRun, sample: Tree, *, is_cut_down: bool, needs_it: bool) -> str:
    """`needs_it`: the sample itself does not show the failure. Empty if one command cannot show it."""
    case, surroundings = run.case, run.case.surroundings
    is_special = surroundings.parent_folder or surroundings.slow_reader or surroundings.page_size
    if len(case.steps) > 1 or case.table.setup or is_special:
        return ""
    files = {path: entry.data for path, entry in case.files().items() if entry.kind == "file"}
    other = [path for path in files if path not in sample or sample[path].data != files[path]]
    lines = []
    size = sum(len(path) + len(data) for path, data in files.items())
    can_be_shown = size <= _LONGEST_SHOWN
    for path in [path for path in other if files[path]] if is_cut_down and can_be_shown else ():
        text = as_text(files[path].strip(b"\n"))
        if text and printable(text) == text and text.count("\n") < 8:
            lead = "\n  " if "\n" in text else "  "
            lines.append(f"Smallest input, {path}:{lead}{text.replace(chr(10), lead)}")
    command = _command_of(session, run)
    if needs_it and can_be_shown and os.name != "nt":
        folders = sorted({os.path.dirname(path) for path in files} - {""})  # noqa: PTH120
        making = [shlex.join(["mkdir", "-p", *folders])] if folders else []
        making += [f"{_printf(data)} > {_word(path)}" for path, data in files.items()]
        command = " && ".join(['cd "$(mktemp -d)"', *making, command])
    elif needs_it:
        amount = f"{format_size(size)} in {count(len(files), 'file')}"
        lines.append(f"Input: {some(other)}, {amount}. --save keeps that.")
    return "\n".join([*lines, f"Repeat it:  {command}"])


def _command_of(session: Session, run: StepRun) -> str:
    seen, binary = run.seen, session.binary
    program = Path("" if session.options.source else session.suite.folder, binary.source)
    program = program / binary.artifact.asset if program.is_dir() else program
    if binary.installer:
        program = Path(binary.installer.table.command)
    elif binary.artifact.is_archive or not program.is_file():
        program = binary.artifact.binary
    place = str(program if binary.installer else program.absolute())
    spellings = {seen.binary: place, f"{seen.repo}/": "", seen.repo: ".", f"{seen.scratch}/": ""}
    words = list(seen.command)
    for old, new in spellings.items():
        words = [word.replace(old, new) for word in words]
    if os.name == "nt":
        return command_line(words)
    variables = [f"{name}={value}" for name, value in (session.suite.table.run.env | run.step.env).items()]
    variables[:0] = [word for name in run.case.surroundings.unset_env for word in ("-u", name)]
    command = " ".join(map(_word, ["env", *variables, *words] if variables else words))
    if stdin := run.step.table.stdin:
        data = stdin.encode(errors="surrogateescape")
        command = f"{_printf(data)} | {command}" if len(data) <= _LONGEST_SHOWN else f"{command} < INPUT"
    return f"{command} | true" if run.case.surroundings.closed_stdout else command


def _word(text: str) -> str:
    return shlex.quote(text) if text.isprintable() else f'"$({_printf(os.fsencode(text))})"'


def _printf(data: bytes) -> str:
    """What no terminal shows as it is, or a CI log would change, is written in octal."""
    text = data.decode(errors="surrogateescape").replace("\\", "\\\\").replace("%", "%%").replace("\n", "\\n")
    parts = []
    for is_plain, letters in groupby(text, str.isprintable):
        piece = "".join(letters)
        parts.append(piece if is_plain else "".join(f"\\{byte:03o}" for byte in os.fsencode(piece)))
    text = re.sub(r"^-", r"\\055", "".join(parts)).replace("##[", "##\\133").replace("##vso[", "##vso\\133")
    return "printf " + shlex.quote(text.replace("'", "\\047"))
