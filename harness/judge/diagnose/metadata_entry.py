"""From what a GraalVM error names to the entry that reachability-metadata.json lacks."""

from typing import Any

Entry = dict[str, list[dict[str, Any]]]

_MODIFIERS = {"public", "protected", "private", "static", "final", "abstract", "default"}
_MODIFIERS |= {"native", "synchronized", "transient", "volatile", "strictfp"}
_PRIMITIVES = {"Z": "boolean", "B": "byte", "C": "char", "S": "short"}
_PRIMITIVES |= {"I": "int", "J": "long", "F": "float", "D": "double"}
_BULK_QUERIES = {"getMethods", "getFields", "getConstructors", "getRecordComponents"}
_BULK_QUERIES |= {"getDeclaredMethods", "getDeclaredFields", "getDeclaredConstructors"}
_ALL_MEMBERS = {"allDeclaredConstructors": True, "allDeclaredMethods": True, "allDeclaredFields": True}
_TYPE_FLAGS = {
    "type": {},
    "whole-type": _ALL_MEMBERS,
    "allocated-type": {"unsafeAllocated": True},
    "serializable-type": {"serializable": True},
}


def metadata_entry(kind: str, groups: dict[str, str]) -> Entry | None:
    """`kind` is a signature's `entry`, and `groups` are those of its match."""
    name = groups["name"]
    match kind:
        case "member":
            return _member(name)
        case "jni":  # a method's parameters come as a descriptor, so the whole class is registered
            owner = name.partition("(")[0].partition("#")[0]
            if "#" not in name and groups["kind"] != "class":
                owner = owner.rpartition(".")[0]
            return _reflection(owner, jniAccessible=True, **_ALL_MEMBERS)
        case "proxy":
            interfaces = name.replace("interface ", "").replace(",", " ").split()
            return {"reflection": [{"type": {"proxy": [each.strip("'\"") for each in interfaces]}}]}
        case "resource":
            module = {"module": groups["module"]} if groups.get("module") else {}
            return {"resources": [{**module, "glob": name.lstrip("/")}]}
        case "bundle":
            return {"resources": [{"bundle": name}]}
    return _reflection(name, **_TYPE_FLAGS[kind])


def _member(text: str) -> Entry | None:
    """Reads `a.B#m(int)`, `public void a.B.m(int)`, `public a.B(int)`, `private int a.B.f` and `a.B`."""
    head, is_call, rest = text.partition("(")
    words = [word for word in head.split() if word not in _MODIFIERS]
    if not words:
        return None
    owner, _, name = words[-1].replace("#", ".").rpartition(".")
    names_a_member = "#" in head or len(words) > 1 or (is_call and not name[:1].isupper())
    if not names_a_member:
        owner, name = words[-1], "<init>" if is_call else ""
    if not name or name in _BULK_QUERIES:
        return _reflection(owner, **_ALL_MEMBERS)
    if not is_call:
        return _reflection(owner, fields=[{"name": name}])
    parameters = [_type_name(each) for each in rest.partition(")")[0].replace(",", " ").split()]
    return _reflection(owner, methods=[{"name": name, "parameterTypes": parameters}])


def _reflection(name: str, **details: Any) -> Entry:
    return {"reflection": [{"type": _type_name(name), **details}]}


def _type_name(name: str) -> str:
    """`[La/B;` and `a.B[]` are both `a.B[]`."""
    element = name.lstrip("[")
    if depth := len(name) - len(element):
        element = _PRIMITIVES.get(element) or element.removeprefix("L").removesuffix(";")
    return element.replace("/", ".") + "[]" * depth
