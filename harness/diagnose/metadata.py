"""From what a message names to the entry that reachability-metadata.json lacks."""

import re
from typing import Any

from harness.diagnose.signature import Entry

_MODIFIERS = {"public", "protected", "private", "static", "final", "abstract", "default"}
_MODIFIERS |= {"native", "synchronized", "transient", "volatile", "strictfp"}
_PRIMITIVES = {"Z": "boolean", "B": "byte", "C": "char", "S": "short"}
_PRIMITIVES |= {"I": "int", "J": "long", "F": "float", "D": "double"}
_ALL_MEMBERS = {"allDeclaredConstructors": True, "allDeclaredMethods": True, "allDeclaredFields": True}


def whole_type(found: re.Match[str]) -> Entry:
    return _reflection(found["name"], **_ALL_MEMBERS)


def bare_type(found: re.Match[str]) -> Entry:
    return _reflection(found["name"])


def allocated_type(found: re.Match[str]) -> Entry:
    return _reflection(found["name"], unsafeAllocated=True)


def serializable_type(found: re.Match[str]) -> Entry:
    return _reflection(found["name"], serializable=True)


def proxy(found: re.Match[str]) -> Entry:
    interfaces = re.findall(r"[\w$.]+", found["name"].replace("interface ", ""))
    return {"reflection": [{"type": {"proxy": interfaces}}]}


def resource(found: re.Match[str]) -> Entry | None:
    if not found["name"]:
        return None
    module = found.groupdict().get("module")
    glob = {"glob": found["name"].lstrip("/")}
    return {"resources": [{"module": module, **glob} if module else glob]}


def bundle(found: re.Match[str]) -> Entry:
    return {"resources": [{"bundle": found["name"]}]}


def member(found: re.Match[str]) -> Entry | None:
    """Reads `a.B#m(int)`, `public void a.B.m(int)`, `public a.B(int)`, `private int a.B.f` and `a.B`."""
    head, is_call, rest = found["name"].partition("(")
    words = [word for word in head.split() if word not in _MODIFIERS]
    if not words:
        return None
    owner, _, name = words[-1].replace("#", ".").rpartition(".")
    names_a_member = "#" in head or len(words) > 1 or (is_call and not name[:1].isupper())
    if not names_a_member:
        owner, name = words[-1], "<init>" if is_call else ""
    if not name or re.fullmatch(r"get(Declared)?(Methods|Fields|Constructors)|getRecordComponents", name):
        return _reflection(owner, **_ALL_MEMBERS)
    if not is_call:
        return _reflection(owner, fields=[{"name": name}])
    return _reflection(owner, methods=[{"name": name, "parameterTypes": _parameters(rest)}])


def jni_member(found: re.Match[str]) -> Entry | None:
    """JNI gives a method's parameters as a descriptor, so the whole class is registered."""
    name = found["name"].partition("(")[0].partition("#")[0]
    owner = name if "#" in found["name"] or found["kind"] == "class" else name.rpartition(".")[0]
    return _reflection(owner, jniAccessible=True, **_ALL_MEMBERS)


def _parameters(text: str) -> list[str]:
    return [_type_name(name) for name in text.partition(")")[0].replace(",", " ").split()]


def _reflection(name: str, **details: Any) -> Entry:
    return {"reflection": [{"type": _type_name(name), **details}]}


def _type_name(name: str) -> str:
    """`[La/B;` and `a.B[]` are both `a.B[]`."""
    element = name.lstrip("[")
    if depth := len(name) - len(element):
        element = _PRIMITIVES.get(element) or element.removeprefix("L").removesuffix(";")
    return element.replace("/", ".") + "[]" * depth
