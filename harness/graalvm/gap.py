"""One thing that a jar will ask for and its build lacks: how it is told, and the entries that add it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import javaproperties

from harness.errors import SuiteError
from harness.files import write_whole
from harness.graalvm.classfile import ClassMember, short_name
from harness.graalvm.classpath import libraries
from harness.graalvm.metadata import FIRST_MODERN_JAVA, MODERN_FILE, NEWEST_FORM, PROPERTIES
from harness.text import saved_text, some

# One item of the modern file under its key, or a flag of native-image under "Args".
Entry = tuple[str, Any]

# GraalVM's schema for the older file requires both keys.
_EMPTY = {MODERN_FILE: "{}", "resource-config.json": '{"resources": {"includes": []}, "bundles": []}'}


class Gap(NamedTuple):
    rule: str
    name: str  # of what is missing; a waiver names it
    lacks: str  # completes the name to a sentence
    chain: tuple[str, ...]  # from the code that asks, to what is missing
    entries: list[Entry]
    owner: str  # the class that decides whether it counts as the application's or a library's
    certain: bool = False
    asker: str = ""  # the class whose code asks, if it is another
    by: str = ""  # the library that asks
    detail: str = ""  # of the symptom

    def told(self, part: str) -> str:
        """Its "symptom", or its "cause", in which `{}` stands for the names of all gaps that share it."""
        return str(libraries()["rules"][self.rule][part].format("{}", by=self.by, detail=self.detail))


def lacking(members: Sequence[ClassMember]) -> str:
    names = dict.fromkeys(member.name if member.is_field else f"{member.name}()" for member in members)
    return f"lacks {some(list(names), 4)}"


def describe(gaps: Sequence[Gap]) -> str:
    """Gaps with one cause: what is missing, and the chain that needs it."""
    most = 10 if gaps[0].certain else 3
    names = [gap.name if gap.rule in ("resource", "bundle") else short_name(gap.name) for gap in gaps]
    lines = [gaps[0].told("cause").format(some(names, 3))]
    for gap in gaps[:most]:
        lines += [f"  {gap.name} {gap.lacks}", f"    {' -> '.join(gap.chain)}"]
    if len(gaps) > most:
        lines.append(f"  and {len(gaps) - most:,} more, which --json lists")
    return "\n".join(lines)


def advise(gaps: Sequence[Gap], java: int) -> str:
    """What a user would see, and the entries to add."""
    lines = [f"A user would see {symptom}."] if (symptom := gaps[0].told("symptom")) else []
    most = 12 if gaps[0].certain else 2
    for (file, *keys), items in entries_for(gaps, java).items():
        under = f", under {'.'.join(keys)}" if keys else ""
        rest = f" (and {len(items) - most:,} more, which --save writes)" if len(items) > most else ""
        lines.append(f"Add to {file}{under}{rest}:")
        for item in items[:most]:
            lines.append(f"  Args = {item}" if file == PROPERTIES else f"  {json.dumps(item)}")
    return "\n".join(lines)


def type_entry(name: str, *members: str, **more: Any) -> Entry:
    """`members` are among "Constructors", "Methods" and "Fields"."""
    return "reflection", {"type": name, **{f"allDeclared{kind}": True for kind in members}, **more}


def resource_entry(*pieces: str) -> Entry:
    """The pieces are literal, and anything but a slash may stand between them."""
    return "resources", {"glob": "*".join(one.replace("\\", "\\\\").replace("*", "\\*") for one in pieces)}


def entries_for(gaps: Iterable[Gap], java: int) -> dict[tuple[str, ...], list[Any]]:
    """Their entries in the form that a version reads, by their file and the keys that lead to their list."""
    places: dict[tuple[str, ...], dict[str, Any]] = {}
    for section, item in chain.from_iterable(gap.entries for gap in gaps):
        place: tuple[str, ...] = (MODERN_FILE, section)
        if section == "Args":
            place = (PROPERTIES,)
        elif java < NEWEST_FORM and "bundle" in item:
            file = "resource-config.json" if java < FIRST_MODERN_JAVA else MODERN_FILE
            place, item = (file, "bundles"), {"name": item["bundle"]}
        elif java < FIRST_MODERN_JAVA:
            place, item = _in_older_form(item)
        # Two rules may ask for different members of one type.
        known = places.setdefault(place, {})
        name = str(item.get("type") or item.get("name") or item) if isinstance(item, dict) else item
        known[name] = known.get(name, {}) | item if isinstance(item, dict) else item
    return {place: list(items.values()) for place, items in places.items()}


def _in_older_form(item: dict[str, Any]) -> tuple[tuple[str, ...], Any]:
    if "glob" in item:
        pieces = [re.sub(r"\\(.)", r"\1", piece) for piece in re.split(r"(?<!\\)\*", item["glob"])]
        pattern = "[^/]*".join(f"\\Q{piece}\\E" for piece in pieces).replace("\\Q\\E", "")
        return ("resource-config.json", "resources", "includes"), {"pattern": pattern}
    if isinstance(item["type"], dict):
        return ("proxy-config.json",), {"interfaces": item["type"]["proxy"]}
    return ("reflect-config.json",), {"name" if key == "type" else key: item[key] for key in item}


def save_entries(folder: Path, places: Mapping[tuple[str, ...], list[Any]]) -> list[Path]:
    """Adds to the files that are there. Nothing is written unless all of them can be read."""
    documents, contents = {}, {}
    for (name, *keys), items in places.items():
        path = folder / name
        try:
            text = saved_text(path.read_bytes()) if path.exists() else ""
            if name == PROPERTIES:
                properties = javaproperties.PropertiesFile.loads(text)
                given = properties.get("Args", "").split()
                if new := [flag for flag in items if flag not in given]:
                    properties["Args"] = " ".join(given + new)
                contents[path] = properties.dumps()
                continue
            if name not in documents:
                documents[name] = json.loads(text.strip() or _EMPTY.get(name, "[]"))
            held = _list_in(documents[name], keys)
            known = {json.dumps(item, sort_keys=True) for item in held}
            held += [item for item in items if json.dumps(item, sort_keys=True) not in known]
            contents[path] = json.dumps(documents[name], indent=2) + "\n"
        except (ValueError, RecursionError) as error:
            raise SuiteError(f"cannot add to {path}: {error}", "Mend it, or name another folder.") from None
    for path, content in contents.items():
        write_whole(path, content.encode())
    return list(contents)


def _list_in(document: Any, keys: list[str]) -> list[Any]:
    for key in keys:
        if not isinstance(document, dict):
            raise ValueError(f"it has no place for {key!r}")
        document = document.setdefault(key, [] if key == keys[-1] else {})
    if not isinstance(document, list):
        raise ValueError("it holds no list of entries")
    return document
