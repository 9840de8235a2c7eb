"""What a jar will ask for at run time and its build does not provide. A new rule is a row in RULES."""

import codecs
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from harness.graalvm.classfile import (
    ABSTRACT,
    PUBLIC,
    STATIC,
    ClassFile,
    ClassMember,
    classes_in,
    is_platform_class,
    short_name,
)
from harness.graalvm.classpath import libraries
from harness.graalvm.flow import HOLE, Call, Flow, Origin, Value
from harness.graalvm.gap import Entry, Gap, lacking, resource_entry, type_entry
from harness.graalvm.metadata import NativeBuild
from harness.graalvm.serializers import serializer_gaps
from harness.text import count, some

_CLASS_LOADERS = ["java.lang.Class", "java.lang.ClassLoader", "java.net.URLClassLoader"]
_MESSAGES = (".GeneratedMessage", ".GeneratedMessageV3", "$ExtendableMessage")
_MADE_BY_PARSER = ("subcommands", "converter", "listConverter", "handler", "versionProvider", "validateWith")
_LEFT_OUT = "is in the jar, and is not included"


def _origins(flow: Flow, call: Call, value: Value) -> list[tuple[Value, ClassMember]]:
    """The values that an argument may be, as far back as its constants, and the method of each."""
    starts = [Origin(value, call.caller)]
    origins = flow.trace(starts, lambda one: one.text is None and not one.literal, lambda _: False)
    return [(origin.value, origin.method) for origin in origins]


def _with_text(calls: Iterable[Call]) -> Iterator[tuple[Call, Value]]:
    """Each call that takes a String, with the last one."""
    for call in calls:
        places = [at for at, kind in enumerate(call.parameters) if kind.name == "java.lang.String"]
        if places:
            yield call, call.args[places[-1]]


def _is_constant(value: Value) -> bool:
    return value.text is not None and HOLE not in value.text


def _lookup_gap(rule: str, method: ClassMember, name: str, lacks: str, entries: list[Entry]) -> Gap:
    """A warning that `method` may ask the JDK for something by its name."""
    words, chain = libraries()["rules"][rule], (str(method), name)
    return Gap(rule, words["cause"], name, lacks, chain, words["symptom"], entries, method.owner.name)


def protobuf_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    """Text, JSON and descriptors reach a message by reflection. Its binary form does not."""
    path = build.path
    bases = [name for name in path.users if name.endswith(_MESSAGES)]
    reported = set()
    for message in path.classes_named(filter(build.holds, path.with_subtypes(bases))):
        fields = _protobuf_fields(message)
        if not any(map(build.has, fields.values())):
            continue
        asked = [(message, "", _protobuf_missing(build, message, whole=True))]
        for name, getter in fields.items():
            if kind := path.classes.get(getter.type.name):
                asked.append((kind, f".{name}", _protobuf_missing(build, kind, whole=False)))
        for kind, field, missing in asked:
            if missing and kind not in reported:
                reported.add(kind)
                owner = missing[0].owner
                yield Gap(
                    rule="protobuf",
                    cause="protobuf reaches {} by reflection, from a message that is registered",
                    name=owner.name,
                    lacks=lacking([member for member in missing if member.owner is owner]),
                    chain=tuple(dict.fromkeys([short_name(message.name) + field, short_name(owner.name)])),
                    certain=True,
                    symptom=f'a crash: Generated message class "..." missing method "{missing[0].name}"',
                    entries=[type_entry(one, "Methods") for one in _protobuf_closure(build, kind)],
                    owner=owner.name,
                )


def _protobuf_fields(message: ClassFile) -> dict[str, ClassMember]:
    """Each field's getter, by its name. That of a repeated field takes an index."""
    constants = [field.name for field in message.fields if "_FIELD_NUMBER" in field.name]
    numbers = [name.removesuffix("_FIELD_NUMBER") for name in constants]
    names = {"get" + number.replace("_", "").lower(): number.lower() for number in numbers}
    getters = [method for method in message.methods if method.flags & PUBLIC and not method.flags & STATIC]
    found = {names[getter.name.lower()]: getter for getter in getters if getter.name.lower() in names}
    return {name: getter for name, getter in found.items() if getter.type.name != "java.util.Map"}


def _protobuf_missing(build: NativeBuild, kind: ClassFile, *, whole: bool) -> list[ClassMember]:
    """What a field's type must have for its owner to be reflected on, or all that it needs itself."""
    if build.path.extends(kind.name, ".ProtocolMessageEnum"):
        marks = ("EnumValueDescriptor)", "getValueDescriptor(")
        wanted = [method for method in kind.methods if any(mark in method.key for mark in marks)]
    elif not build.path.extends(kind.name, *_MESSAGES):
        return []
    elif whole:
        getters = list(_protobuf_fields(kind).values())
        keys = {getter.key for getter in getters} | {f"clear{getter.name[3:]}()" for getter in getters}
        wanted = getters
        if builder := build.path.classes.get(f"{kind.name}$Builder"):
            wanted += [method for method in builder.methods if method.key in keys]
    else:
        wanted = [method for method in kind.methods if method.key == "newBuilder()"]
    return [member for member in wanted if not build.has(member)]


def _protobuf_closure(build: NativeBuild, first: ClassFile) -> list[str]:
    """Once a message is registered, the types of its fields are asked for in turn."""
    names, queue, seen = [], [first], {first}
    for kind in queue:
        if _protobuf_missing(build, kind, whole=True) or _protobuf_missing(build, kind, whole=False):
            names += [one.name for one in build.path.classes_named([kind.name, f"{kind.name}$Builder"])]
            inner = build.path.classes_named(getter.type.name for getter in _protobuf_fields(kind).values())
            queue += [one for one in dict.fromkeys(inner) if one not in seen]
            seen.update(inner)
    return names


def resource_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    owners = build.path.with_subtypes([*_CLASS_LOADERS, "java.lang.Module"])
    loaders: dict[ClassFile, ClassMember] = {}  # each class that loads, by itself or through a helper
    folded = set()
    for call, name in _with_text(flow.calls(owners, libraries()["resource_loaders"])):
        if _is_constant(name) and call.receiver and call.receiver.literal:  # GraalVM registers it
            folded.add((call.caller.owner, name.text))
        for value, method in _origins(flow, call, name):
            loaders.setdefault(method.owner, method)
            if value.text and HOLE in value.text:
                yield from _resource_family(build, method, value.text)
    for loader in loaders:
        for text in loader.strings:
            names = [name for name in _resource_names(loader, text) if name in build.path.files]
            if not names or any(map(build.has_resource, names)) or names[0] == "META-INF/MANIFEST.MF":
                continue
            user = _user_of_text(build, flow, loader, text)
            if user and (loader, text) not in folded and build.has_text(text):
                gap = _lookup_gap("resource", user, names[0], _LEFT_OUT, [resource_entry(names[0])])
                yield gap._replace(chain=(str(user), text), certain=build.image is not None)


def _resource_names(loader: ClassFile, text: str) -> list[str]:
    """A name is read from the root, or from the class's own package."""
    if text.startswith("/"):
        return [text[1:]]
    return [posixpath.join(posixpath.dirname(loader.name.replace(".", "/")), text), text]


def _user_of_text(build: NativeBuild, flow: Flow, owner: ClassFile, text: str) -> ClassMember | None:
    for method in owner.methods:
        is_live = method.name == "<clinit>" or build.is_live(owner, method.name)
        if is_live and text in flow.body(method).texts:
            return method
    return None


def _resource_family(build: NativeBuild, method: ClassMember, text: str) -> Iterator[Gap]:
    """`"/rules/" + name + ".json"`, where the build has none of the files that it could name."""
    for name in _resource_names(method.owner, text):
        pieces = re.split(f"{HOLE}+", name)
        if len(pieces) > 4 or not re.search(r"\w", text.partition(HOLE)[0]) or name.startswith("META-INF/"):
            continue
        pattern = re.compile("[^/]*".join(map(re.escape, pieces)))
        files = [file for file in build.path.files if file.startswith(pieces[0]) and pattern.fullmatch(file)]
        if files and not any(map(build.has_resource, files)):
            lacks = f"matches {count(len(files), 'file')} of the jar, and none is included"
            yield _lookup_gap("resource", method, "*".join(pieces), lacks, [resource_entry(*pieces)])


def option_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    for parser in libraries()["option_parsers"]:
        ending = parser["prefix"] + parser["engine"]
        for engine in [name for name in build.path.users if name.endswith(ending) and build.holds(name)]:
            home = engine.removesuffix(parser["engine"])
            needle = home.replace(".", "/").encode()
            marks = {home + name for name in parser["annotations"]}
            for found in build.path.classes.values():
                if build.holds(found.name) and not found.name.startswith(home) and needle in found.data:
                    yield from _options_of(build, found, parser["name"], marks)


def _options_of(build: NativeBuild, found: ClassFile, parser: str, marks: set[str]) -> Iterator[Gap]:
    wanted: dict[ClassFile, list[ClassMember]] = {}
    holders: list[ClassFile | ClassMember] = [found, *found.fields, *found.methods]
    for holder in holders:
        for name, elements in holder.annotations.items():
            if name not in marks:
                continue
            if isinstance(holder, ClassMember) and not build.has(holder):
                wanted.setdefault(found, []).append(holder)
            for kind in classes_in([elements.get(role) for role in _MADE_BY_PARSER]):
                made = build.path.classes.get(kind.name)
                if made and made.constructors and not any(map(build.has, made.constructors)):
                    wanted.setdefault(made, []).append(made.constructors[0])
    for owner, members in wanted.items():
        yield Gap(
            rule="options",
            cause=f"{parser} reads {{}} by reflection",
            name=owner.name,
            lacks=lacking(members),
            chain=tuple(dict.fromkeys([parser, short_name(found.name), short_name(owner.name)])),
            certain=True,
            symptom="an option or a command that is refused as unknown, or a crash at the start",
            entries=[type_entry(owner.name, "Constructors", "Methods", "Fields")],
            owner=owner.name,
            asker=found.name,
        )


def class_name_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    """Classes that are loaded by a name which GraalVM cannot see at the call."""
    owners = build.path.with_subtypes(_CLASS_LOADERS)
    loaders: dict[ClassFile, ClassMember] = {}
    for call, name in _with_text(flow.calls(owners, ["forName", "loadClass"])):
        if _is_constant(name) and call.name == "forName":
            continue
        for value, method in _origins(flow, call, name):
            if not _is_constant(value) and not value.is_passed_on:
                loaders.setdefault(call.caller.owner, call.caller)
            if value.text in build.path.classes and value.text and value.text not in build.by_name:
                entries = [type_entry(value.text, "Constructors")]
                yield _lookup_gap("class-name", method, value.text, "is not registered", entries)
    for loader, method in loaders.items():
        for base in _cast_targets(flow, loader):
            missing = [one.name for one in build.path.subtypes(base) if _is_unloadable(build, one)]
            if missing:
                lacks = f"has subtypes that are not registered: {some(list(map(short_name, missing)), 3)}"
                entries = [type_entry(one, "Constructors") for one in missing]
                yield _lookup_gap("class-name", method, base, lacks, entries)


def _cast_targets(flow: Flow, loader: ClassFile) -> list[str]:
    targets = []
    for method in loader.methods:
        body = flow.body(method)
        for cast in body.casts:
            if cast.type and cast.parts[0].call and cast.parts[0].call.name == "newInstance":
                targets.append(cast.type.name)
        for call in body.calls:
            if call.name == "asSubclass" and call.args and call.args[0].literal:
                targets.append(call.args[0].literal.name)
    return [name for name in dict.fromkeys(targets) if not is_platform_class(name)]


def _is_unloadable(build: NativeBuild, found: ClassFile) -> bool:
    """On a JVM it can be made by its name, and in this build it cannot."""
    is_public = found.flags & PUBLIC and any(constructor.flags & PUBLIC for constructor in found.constructors)
    is_registered = found.name in build.by_name and any(map(build.has, found.constructors))
    return bool(is_public) and not found.flags & ABSTRACT and not is_registered


def service_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    for call in flow.calls(["java.util.ServiceLoader"], ["load"]):
        for value, method in _origins(flow, call, Value(parts=call.args)):
            service = value.literal.name if value.literal else ""
            missing = [name for name in build.path.providers(service) if name not in build.by_name]
            if missing:
                entries = [type_entry(name, "Constructors") for name in missing]
                entries.append(resource_entry(f"META-INF/services/{service}"))
                yield _lookup_gap("service", method, service, f"lacks {some(missing, 3)}", entries)


def proxy_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    for call in flow.calls(["java.lang.reflect.Proxy"], ["newProxyInstance"]):
        parts = call.args[1].parts if len(call.args) == 3 else []
        if len(parts) != 1 or parts[0].literal:  # GraalVM reads an array of constants by itself
            continue
        for value, method in _origins(flow, call, parts[0]):
            if value.literal and [name := value.literal.name] not in build.proxies:
                entry = "reflection", {"type": {"proxy": [name]}}
                yield _lookup_gap("proxy", method, name, "is not registered as a proxy", [entry])


def bundle_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    for call in flow.calls(["java.util.ResourceBundle"], ["getBundle"]):
        for value, method in _origins(flow, call, call.args[0]) if call.args else []:
            name = value.text or ""
            in_jar = name in build.path.classes or name.replace(".", "/") + ".properties" in build.path.files
            if in_jar and not build.has_bundle(name) and build.has_text(name):
                yield _lookup_gap("bundle", method, name, _LEFT_OUT, [("resources", {"bundle": name})])


def charset_gaps(build: NativeBuild, flow: Flow) -> Iterator[Gap]:
    if (charsets := build.charsets) is None:
        return
    known = set(map(_charset, charsets))
    calls = [*flow.calls(["java.nio.charset.Charset"], ["forName"])]
    calls += flow.calls(["java.io.InputStreamReader", "java.io.OutputStreamWriter"], ["<init>"])
    calls += flow.calls(["java.lang.String"], ["getBytes"])
    for call, name in _with_text(calls):
        if call.caller.owner.name not in build.path.application:
            continue
        for value, method in _origins(flow, call, name):
            if value.text is not None and _charset(value.text) in known:
                continue
            if value.text is not None or (value.type and not value.is_passed_on and not _is_fixed(value)):
                lacks = f"are only {', '.join(sorted(charsets))}"
                gap = _lookup_gap("charset", method, "charsets", lacks, [("Args", "-H:+AddAllCharsets")])
                asked = (_is_constant(value) and value.text) or "Charset.forName"
                yield gap._replace(chain=(str(method), asked), owner=call.caller.owner.name)


def _is_fixed(value: Value) -> bool:
    """The name of a Charset that exists, or a constant that the trace goes on to."""
    if value.call:
        return value.call.owner == "java.nio.charset.Charset"
    return bool(value.stored_in and value.stored_in.flags & STATIC)


def _charset(name: str) -> str:
    """One spelling for all of a charset's names."""
    try:
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        return name.lower()


RULES: list[Callable[[NativeBuild, Flow], Iterator[Gap]]] = [
    serializer_gaps,
    protobuf_gaps,
    resource_gaps,
    option_gaps,
    class_name_gaps,
    service_gaps,
    proxy_gaps,
    bundle_gaps,
    charset_gaps,
]


def find_gaps(build: NativeBuild) -> list[Gap]:
    """One for each thing that is missing, with all that is asked of it."""
    flow = Flow(build.path, build.is_live)
    found: dict[tuple[str, str], Gap] = {}
    gaps: list[Gap] = []
    for rule in RULES:
        gaps += rule(build, flow)
    for gap in sorted(gaps, key=lambda gap: not gap.certain):
        if not build.image and (build.unseen or (gap.asker or gap.owner) in build.path.unused):
            gap = gap._replace(certain=False)
        first = found.setdefault((gap.rule, gap.name), gap)
        if first is not gap:
            first.entries.extend(entry for entry in gap.entries if entry not in first.entries)
    return list(found.values())
