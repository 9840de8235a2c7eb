"""One thing that a jar will ask for and its build lacks, and how it is told."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from harness.graalvm.classfile import Member, short_name
from harness.graalvm.metadata import Entry, placed
from harness.text import some

_MOST_GAPS = {True: 10, False: 3}  # in one message, by whether it is certain
_MOST_ENTRIES = {True: 12, False: 2}


class Gap(NamedTuple):
    rule: str
    cause: str  # heads the message for all gaps that share it; `{}` stands for their names
    name: str  # of what is missing; a waiver names it
    lacks: str  # completes the name to a sentence
    chain: tuple[str, ...]  # from the code that asks, to what is missing
    certain: bool
    symptom: str  # what a user would see
    entries: list[Entry]
    owner: str  # the class by which it is the application's affair or a library's
    asker: str = ""  # the class whose code asks, if it is another


def lacking(members: Sequence[Member]) -> str:
    names = []
    for member in members:
        if member.name == "<init>":
            names.append("its constructor")
        else:
            names.append(member.name if member.owner.is_field(member) else f"{member.name}()")
    return f"lacks {some(list(dict.fromkeys(names)), 4)}"


def describe(gaps: Sequence[Gap]) -> str:
    """Gaps with one cause: what is missing, and the chain that needs it."""
    most = _MOST_GAPS[gaps[0].certain]
    names = [gap.name if gap.rule in ("resource", "bundle") else short_name(gap.name) for gap in gaps]
    lines = [gaps[0].cause.format(some(names, 3))]
    for gap in gaps[:most]:
        lines += [f"  {gap.name} {gap.lacks}", f"    {' -> '.join(gap.chain)}"]
    if len(gaps) > most:
        lines.append(f"  and {len(gaps) - most:,} more, which --json lists")
    return "\n".join(lines)


def advise(gaps: Sequence[Gap], java: int) -> str:
    """What a user would see, and the entries to add."""
    lines = [f"A user would see {gaps[0].symptom}."] if gaps[0].symptom else []
    most = _MOST_ENTRIES[gaps[0].certain]
    for (file, *keys), items in placed([entry for gap in gaps for entry in gap.entries], java).items():
        under = f", under {'.'.join(keys)}" if keys else ""
        rest = f" (and {len(items) - most:,} more, which --save writes)" if len(items) > most else ""
        lines.append(f"Add to {file}{under}{rest}:")
        lines += [
            f"  {json.dumps(item) if isinstance(item, dict) else 'Args = ' + item}" for item in items[:most]
        ]
    return "\n".join(lines)
