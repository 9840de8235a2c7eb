"""One thing that a jar will ask for and its build lacks, and how it is reported."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from harness.graalvm.classfile import ClassMember, short_name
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
    symptom: str  # what a user would see
    entries: list[Entry]
    owner: str  # the class that decides whether it counts as the application's or a library's
    certain: bool = False
    asker: str = ""  # the class whose code asks, if it is another


def lacking(members: Sequence[ClassMember]) -> str:
    names = []
    for member in members:
        if member.name == "<init>":
            names.append("its constructor")
        elif member.is_field:
            names.append(member.name)
        else:
            names.append(f"{member.name}()")
    return f"lacks {some(list(dict.fromkeys(names)), 4)}"


def describe(gaps: Sequence[Gap]) -> str:
    """Gaps with one cause: what is missing, and the chain that needs it."""
    most = _MOST_GAPS[gaps[0].certain]
    names = [gap.name for gap in gaps]
    if gaps[0].rule not in ("resource", "bundle"):
        names = [short_name(name) for name in names]
    lines = [gaps[0].cause.format(some(names, 3))]
    for gap in gaps[:most]:
        lines += [f"  {gap.name} {gap.lacks}", f"    {' -> '.join(gap.chain)}"]
    if len(gaps) > most:
        lines.append(f"  and {len(gaps) - most:,} more, which --json lists")
    return "\n".join(lines)


def entries_for(gaps: Sequence[Gap], java: int) -> dict[tuple[str, ...], list[Any]]:
    return placed(chain.from_iterable(gap.entries for gap in gaps), java)


def advise(gaps: Sequence[Gap], java: int) -> str:
    """What a user would see, and the entries to add."""
    lines = [f"A user would see {gaps[0].symptom}."] if gaps[0].symptom else []
    most = _MOST_ENTRIES[gaps[0].certain]
    for (file, *keys), items in entries_for(gaps, java).items():
        under = f", under {'.'.join(keys)}" if keys else ""
        rest = f" (and {len(items) - most:,} more, which --save writes)" if len(items) > most else ""
        lines.append(f"Add to {file}{under}{rest}:")
        for item in items[:most]:
            if isinstance(item, dict):
                lines.append(f"  {json.dumps(item)}")
            else:
                lines.append(f"  Args = {item}")
    return "\n".join(lines)
