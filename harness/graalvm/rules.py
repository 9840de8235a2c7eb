"""What a jar will ask for at run time and its build does not provide. A new rule is a row in RULES."""

import codecs
import posixpath
import re
from collections.abc import Iterator

from harness.graalvm.classfile import ClassFile, ClassMember, Flag, Type, classes_in, short_name
from harness.graalvm.classpath import is_platform_class, libraries
from harness.graalvm.flow import CLASS, HOLE, STRING, Call, Flow, Origin, Value
from harness.graalvm.gap import Entry, Gap, lacking, resource_entry, type_entry
from harness.graalvm.metadata import NativeBuild
from harness.graalvm.serializers import serializer_gaps
from harness.text import count, some

_CLASS_LOADERS = ["java.lang.Class", "java.lang.ClassLoader", "java.net.URLClassLoader"]
_MESSAGES = (".GeneratedMessage", ".GeneratedMessageV3", "$ExtendableMessage")
_MADE_BY_PARSER = ("subcommands", "converter", "listConverter", "handler", "versionProvider", "validateWith")
_Lookup = tuple[Call, Value, Value, ClassMember]
_NUMBER = "_FIELD_NUMBER"
_LEFT_OUT = "is in the jar, and is not included"


def _lookups(flow: Flow, owners: list[str], names: list[str], kind: Type = STRING) -> Iterator[_Lookup]:
    """Each such call, its last argument of a type, each value that this may be, and where that stands."""
    for call in flow.calls(dict.fromkeys(owners), names):
        if given := dict(zip(call.parameters, call.args, strict=True)).get(kind):
            starts = [Origin(given, call.caller)]
            origins = flow.trace(starts, lambda one: one.text is None and not one.literal, lambda _: False)
            yield from ((call, given, origin.value, origin.method) for origin in origins)


def _is_constant(value: Value) -> bool:
    return value.text is not None and HOLE not in value.text


def _lookup_gap(rule: str, method: ClassMember, name: str, lacks: str, entries: list[Entry]) -> Gap:
    """A warning that `method` may ask the JDK for something by its name."""
    return Gap(rule, name, lacks, (str(method), name), entries, method.owner.name)


def protobuf_gaps(flow: Flow) -> Iterator[Gap]:
    """Text, JSON and descriptors reach a message by reflection. Its binary form does not."""
    build, path = flow.build, flow.path
    bases = [name for name in path.users if name.endswith(_MESSAGES)]
    reported = set()
    for message in path.classes_named(filter(build.holds, path.with_subtypes(bases))):
        fields = _protobuf_fields(message)
        if not any(map(build.has, fields.values())):
            continue
        asked = {"": message} | {f".{name}": path.classes.get(one.type.name) for name, one in fields.items()}
        for field, kind in asked.items():
            if kind and kind not in reported and (missing := _protobuf_missing(build, kind, whole=not field)):
                reported.add(kind)
                name, first = missing[0].owner.name, missing[0].name
                lacks = lacking([member for member in missing if member.owner.name == name])
                chain = tuple(dict.fromkeys([short_name(message.name) + field, short_name(name)]))
                entries = [type_entry(one, "Methods") for one in _protobuf_closure(build, kind)]
                yield Gap("protobuf", name, lacks, chain, entries, name, certain=True, detail=first)


def _protobuf_fields(message: ClassFile) -> dict[str, ClassMember]:
    """Each field's getter, by its name. That of a repeated field takes an index."""
    numbers = [one.name.removesuffix(_NUMBER) for one in message.members if _NUMBER in one.name]
    names = {"get" + number.replace("_", "").lower(): number.lower() for number in numbers}
    getters = [one for one in message.methods if one.flags & Flag.PUBLIC and one.is_virtual]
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
        wanted = list(_protobuf_fields(kind).values())
        keys = {getter.key for getter in wanted} | {f"clear{getter.name[3:]}()" for getter in wanted}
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


def resource_gaps(flow: Flow) -> Iterator[Gap]:
    build, owners = flow.build, flow.path.with_subtypes([*_CLASS_LOADERS, "java.lang.Module"])
    loaders, folded = [], set()  # each class that loads, by itself or through a helper
    for call, given, value, method in _lookups(flow, owners, libraries()["resource_loaders"]):
        if _is_constant(given) and call.receiver and call.receiver.literal:  # GraalVM registers it
            folded.add((call.caller.owner, given.text))
        loaders.append(method.owner)
        if value.text and HOLE in value.text:
            yield from _resource_family(build, method, value.text)
    for loader in dict.fromkeys(loaders):
        for text in loader.strings:
            names = [name for name in _resource_names(loader, text) if name in flow.path.files]
            if not names or any(map(build.has_resource, names)) or names[0] == "META-INF/MANIFEST.MF":
                continue
            live = [one for one in loader.methods if one.name == "<clinit>" or build.is_live(one)]
            user = next((method for method in live if text in flow.body(method).texts), None)
            if user and (loader, text) not in folded and build.has_text(text):
                gap = _lookup_gap("resource", user, names[0], _LEFT_OUT, [resource_entry(names[0])])
                yield gap._replace(chain=(str(user), text), certain=build.image is not None)


def _resource_names(loader: ClassFile, text: str) -> list[str]:
    """A name is read from the root, or from the class's own package."""
    package = posixpath.dirname(loader.name.replace(".", "/"))
    return [text[1:]] if text.startswith("/") else [posixpath.join(package, text), text]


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


def option_gaps(flow: Flow) -> Iterator[Gap]:
    for parser in libraries()["option_parsers"]:
        ending = parser["prefix"] + parser["engine"]
        for engine in [name for name in flow.path.users if name.endswith(ending) and flow.build.holds(name)]:
            home = engine.removesuffix(parser["engine"])
            needle = home.replace(".", "/").encode()
            marks = {home + name for name in parser["annotations"]}
            for found in flow.path.classes.values():
                if flow.build.holds(found.name) and not found.name.startswith(home) and needle in found.data:
                    yield from _options_of(flow.build, found, parser["name"], marks)


def _options_of(build: NativeBuild, found: ClassFile, parser: str, marks: set[str]) -> Iterator[Gap]:
    wanted: dict[ClassFile, list[ClassMember]] = {}
    holders: list[ClassFile | ClassMember] = [found, *found.members]
    for holder in holders:
        for elements in [holder.annotations[name] for name in holder.annotations if name in marks]:
            if isinstance(holder, ClassMember) and not build.has(holder):
                wanted.setdefault(found, []).append(holder)
            kinds = classes_in([elements.get(role) for role in _MADE_BY_PARSER])
            for made in build.path.classes_named(kind.name for kind in kinds):
                if made.constructors and not any(map(build.has, made.constructors)):
                    wanted.setdefault(made, []).append(made.constructors[0])
    for owner, members in wanted.items():
        chain = tuple(dict.fromkeys([parser, short_name(found.name), short_name(owner.name)]))
        name, entries = owner.name, [type_entry(owner.name, "Constructors", "Methods", "Fields")]
        yield Gap("options", name, lacking(members), chain, entries, name, True, found.name, by=parser)


def class_name_gaps(flow: Flow) -> Iterator[Gap]:
    """Classes that are loaded by a name which GraalVM cannot see at the call."""
    loaders: dict[ClassFile, ClassMember] = {}
    owners = flow.path.with_subtypes(_CLASS_LOADERS)
    for call, given, value, method in _lookups(flow, owners, ["forName", "loadClass"]):
        if _is_constant(given) and call.name == "forName":
            continue
        if not _is_constant(value) and not value.is_passed_on:
            loaders.setdefault(call.caller.owner, call.caller)
        if (name := value.text or "") in flow.path.classes and name not in flow.build.by_name:
            entries = [type_entry(name, "Constructors")]
            yield _lookup_gap("class-name", method, name, "is not registered", entries)
    for loader, method in loaders.items():
        for base in dict.fromkeys(_cast_targets(flow, loader)):
            subtypes = [] if is_platform_class(base) else flow.path.subtypes(base)
            if missing := [one.name for one in subtypes if _is_unloadable(flow.build, one)]:
                lacks = f"has subtypes that are not registered: {some(list(map(short_name, missing)), 3)}"
                entries = [type_entry(one, "Constructors") for one in missing]
                yield _lookup_gap("class-name", method, base, lacks, entries)


def _cast_targets(flow: Flow, loader: ClassFile) -> Iterator[str]:
    for body in map(flow.body, loader.methods):
        for cast in body.casts:
            if cast.type and cast.parts[0].call and cast.parts[0].call.name == "newInstance":
                yield cast.type.name
        for call in body.calls:
            if call.name == "asSubclass" and call.args and call.args[0].literal:
                yield call.args[0].literal.name


def _is_unloadable(build: NativeBuild, found: ClassFile) -> bool:
    """On a JVM it can be made by its name, and in this build it cannot."""
    is_public = any(found.flags & constructor.flags & Flag.PUBLIC for constructor in found.constructors)
    is_registered = found.name in build.by_name and any(map(build.has, found.constructors))
    return is_public and not found.flags & Flag.ABSTRACT and not is_registered


def service_gaps(flow: Flow) -> Iterator[Gap]:
    for _, _, value, method in _lookups(flow, ["java.util.ServiceLoader"], ["load"], CLASS):
        service = value.literal.name if value.literal else ""
        if missing := [name for name in flow.path.providers(service) if name not in flow.build.by_name]:
            entries = [type_entry(name, "Constructors") for name in missing]
            entries.append(resource_entry(f"META-INF/services/{service}"))
            yield _lookup_gap("service", method, service, f"lacks {some(missing, 3)}", entries)


def proxy_gaps(flow: Flow) -> Iterator[Gap]:
    classes = Type("[", (CLASS,))
    for _, array, value, method in _lookups(flow, ["java.lang.reflect.Proxy"], ["newProxyInstance"], classes):
        is_hidden = len(array.parts) == 1 and not array.parts[0].literal  # GraalVM reads constants itself
        if is_hidden and value.literal and [name := value.literal.name] not in flow.build.proxies:
            entry = "reflection", {"type": {"proxy": [name]}}
            yield _lookup_gap("proxy", method, name, "is not registered as a proxy", [entry])


def bundle_gaps(flow: Flow) -> Iterator[Gap]:
    for _, _, value, method in _lookups(flow, ["java.util.ResourceBundle"], ["getBundle"]):
        build, name = flow.build, value.text or ""
        file = name.replace(".", "/") + ".properties"
        is_in_jar = name in flow.path.classes or file in flow.path.files
        is_included = name.replace("/", ".") in build.by_name or (is_in_jar and build.has_resource(file))
        if is_in_jar and not is_included and build.has_text(name):
            yield _lookup_gap("bundle", method, name, _LEFT_OUT, [("resources", {"bundle": name})])


def charset_gaps(flow: Flow) -> Iterator[Gap]:
    charsets = flow.build.charsets
    if not 0 < len(charsets) <= 50:  # it has them all
        return
    known, lacks = set(map(_charset, charsets)), f"are only {', '.join(sorted(charsets))}"
    lookups = [*_lookups(flow, ["java.nio.charset.Charset"], ["forName"])]
    lookups += _lookups(flow, ["java.io.InputStreamReader", "java.io.OutputStreamWriter"], ["<init>"])
    lookups += _lookups(flow, ["java.lang.String"], ["getBytes"])
    for call, _, value, method in lookups:
        # The name of a Charset that exists will do, and the trace goes on to a static field's constant.
        is_static = value.stored_in and value.stored_in.flags & Flag.STATIC
        is_fixed = is_static or (value.call and value.call.owner == "java.nio.charset.Charset")
        is_open = value.type and not value.is_passed_on and not is_fixed
        may_be_absent = is_open if value.text is None else _charset(value.text) not in known
        if may_be_absent and (owner := call.caller.owner.name) in flow.path.application:
            chain = str(method), (_is_constant(value) and value.text) or "Charset.forName"
            yield Gap("charset", "charsets", lacks, chain, [("Args", "-H:+AddAllCharsets")], owner)


def _charset(name: str) -> str:
    """One spelling for all of a charset's names."""
    try:
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        return name.lower()


RULES = [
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
    flow = Flow(build)
    found: dict[tuple[str, str], Gap] = {}
    for gap in sorted((gap for rule in RULES for gap in rule(flow)), key=lambda gap: not gap.certain):
        if not build.image and (build.unseen or (gap.asker or gap.owner) in build.path.unused):
            gap = gap._replace(certain=False)
        first = found.setdefault((gap.rule, gap.name), gap)
        first.entries.extend([entry for entry in gap.entries if entry not in first.entries])
    return list(found.values())
