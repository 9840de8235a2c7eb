"""One thing that a jar will ask for and its build lacks."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.graalvm.classfile import Member
from harness.graalvm.metadata import Entry
from harness.text import some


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
