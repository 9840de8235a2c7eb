"""Known messages of GraalVM 22 to 25, the JVM and Java libraries, and the metadata that each asks for."""

import re
from typing import Any

from harness.judge.diagnose.signature import Entry, Signature

_MODIFIERS = {"public", "protected", "private", "static", "final", "abstract", "default"}
_MODIFIERS |= {"native", "synchronized", "transient", "volatile", "strictfp"}
_PRIMITIVES = {"Z": "boolean", "B": "byte", "C": "char", "S": "short"}
_PRIMITIVES |= {"I": "int", "J": "long", "F": "float", "D": "double"}
_ALL_MEMBERS = {"allDeclaredConstructors": True, "allDeclaredMethods": True, "allDeclaredFields": True}


# From what a message names to the entry that reachability-metadata.json lacks.


def _whole_type(found: re.Match[str]) -> Entry:
    return _reflection(found["name"], **_ALL_MEMBERS)


def _bare_type(found: re.Match[str]) -> Entry:
    return _reflection(found["name"])


def _allocated_type(found: re.Match[str]) -> Entry:
    return _reflection(found["name"], unsafeAllocated=True)


def _serializable_type(found: re.Match[str]) -> Entry:
    return _reflection(found["name"], serializable=True)


def _proxy(found: re.Match[str]) -> Entry:
    interfaces = re.findall(r"[\w$.]+", found["name"].replace("interface ", ""))
    return {"reflection": [{"type": {"proxy": interfaces}}]}


def _resource(found: re.Match[str]) -> Entry | None:
    if not found["name"]:
        return None
    module = found.groupdict().get("module")
    glob = {"glob": found["name"].lstrip("/")}
    return {"resources": [{"module": module, **glob} if module else glob]}


def _bundle(found: re.Match[str]) -> Entry:
    return {"resources": [{"bundle": found["name"]}]}


def _member(found: re.Match[str]) -> Entry | None:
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


def _jni_member(found: re.Match[str]) -> Entry | None:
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


# Classes and resources that the binary lacks.

_TYPE = r"(?P<name>[\w$]{1,200}+(?:[./][\w$]{1,200}+){0,30}+(?:\[\]){0,9}+)"
_DOTTED_TYPE = r"(?P<name>[\w$]{1,200}+(?:[./][\w$]{1,200}+){1,30}+)"
_MEMBER = r"(?P<name>[\w$\[][^\r\n']{0,900}?)"
_INTERFACES = r"\[(?P<name>[^\]\n]{1,2000}+)\]"
_GAP = r"\s{1,12}+"  # GraalVM 24 sets the name on a line of its own
_TRIED = "The program tried to "
_REFLECTIVELY = (f"{_TRIED}reflectively ", "Cannot reflectively ")
_VERB = f"(?:{'|'.join(_REFLECTIVELY)})"
_REGISTER = "register it, and rebuild the image."
_INCLUDE = "include it in the build; in a GraalVM image, under resources in reachability-metadata.json."

LEFT_OUT = (
    Signature(
        name="old-java",
        needles=("UnsupportedClassVersionError: ",),
        pattern=r"UnsupportedClassVersionError: \S{1,500}+ (?:has been compiled by|: Unsupported major)",
        cause="the `java` on this machine is older than the one that the jar was compiled for.",
        fix="put a newer JDK first on PATH. Class file version 61 is Java 17, 65 is 21 and 69 is 25.",
        blames_machine=True,
    ),
    Signature(
        name="bad-jar",
        needles=("Invalid or corrupt jarfile ", "no main manifest attribute, in "),
        line=r"(?:Error: Invalid or corrupt jarfile|no main manifest attribute, in) \S",
        cause="`java -jar` cannot start this file: it is damaged, or its manifest names no main class.",
        fix="publish the runnable jar, with its dependencies and a Main-Class, or set `command` for it.",
    ),
    Signature(
        name="array",
        needles=("instantiate the array class",),
        pattern=rf"{_VERB}instantiate the array class{_GAP}'?{_TYPE}",
        cause="the array type {name} is created by reflection, and is not in this GraalVM image.",
        fix="register the array type itself; registering its element is not enough.",
        entry=_bare_type,
    ),
    Signature(
        name="array-before-24",
        needles=("[] is instantiated reflectively",),
        pattern=rf"Class {_TYPE} is instantiated reflectively but was never registered",
        cause="the array type {name} is created by reflection, and is not in this GraalVM image.",
        fix="register the array type itself; registering its element is not enough.",
        entry=_allocated_type,
    ),
    Signature(
        name="unsafe-allocation",
        needles=(" is instantiated reflectively",),
        pattern=rf"(?:Type|Class) {_TYPE} is instantiated reflectively but was never registered",
        cause="{name} is created without a constructor, which this GraalVM image was not told of.",
        fix=_REGISTER,
        entry=_allocated_type,
    ),
    Signature(
        name="unsafe-instantiation",
        needles=("reflectively unsafe instantiate",),
        pattern=rf"{_VERB}unsafe instantiate(?: class)?{_GAP}'?{_TYPE}",
        cause="{name} is created without a constructor, which this GraalVM image was not told of.",
        fix=_REGISTER,
        entry=_allocated_type,
    ),
    Signature(
        name="proxy",
        needles=("the proxy class inheriting", "Proxy class defined by interfaces"),
        pattern=rf"(?:{_VERB}access the proxy class inheriting|Proxy class defined by interfaces)"
        rf"{_GAP}{_INTERFACES}",
        cause="a dynamic proxy is not in this GraalVM image, which cannot make one while it runs.",
        fix="register its interfaces, in this order.",
        entry=_proxy,
    ),
    Signature(
        name="jni",
        needles=_REFLECTIVELY,
        pattern=rf"{_VERB}access (?P<kind>class|field|method){_GAP}{_MEMBER}"
        rf"(?:{_GAP}without it being registered for runtime JNI access|\. To allow this operation)",
        cause="native code looks up {name}, which is not registered for JNI in this GraalVM image.",
        fix=_REGISTER,
        entry=_jni_member,
    ),
    Signature(
        name="reflection",
        needles=_REFLECTIVELY,
        pattern=rf"{_VERB}(?:access|invoke|read or write)(?: the)?(?: (?:class|field|method|constructor))?"
        rf"{_GAP}'?{_MEMBER}(?:'|{_GAP}without it being registered)",
        cause="{name} is not registered for reflection in this GraalVM image.",
        fix=_REGISTER,
        entry=_member,
    ),
    Signature(
        name="reflection-22",
        needles=("Runtime reflection is not supported for ",),
        pattern=rf"Runtime reflection is not supported for {_MEMBER}\r?$",
        cause="{name} is not registered for reflection in this GraalVM image.",
        fix=_REGISTER,
        entry=_member,
    ),
    Signature(
        name="record",
        needles=("Record components not available",),
        pattern=rf"Record components not available for record class {_TYPE}",
        cause="the accessors of the record {name} are not registered for reflection in this GraalVM image.",
        fix="register the record with all its methods, and rebuild the image.",
        entry=_whole_type,
    ),
    Signature(
        name="serialization",
        needles=("serialize or deserialize", "SerializationConstructorAccessor class not found"),
        pattern=rf"(?:{_TRIED}serialize or deserialize{_GAP}(?:class )?|Cannot serialize or deserialize '"
        rf"|SerializationConstructorAccessor class not found for declaringClass: ){_TYPE}",
        cause="{name} is not registered for Java serialization in this GraalVM image.",
        fix=_REGISTER,
        entry=_serializable_type,
    ),
    Signature(
        name="bundle",
        needles=("resource bundle with name", "Can't find bundle for base name"),
        pattern=rf"(?:(?:{_TRIED}access the|Cannot access) resource bundle with name"
        rf"|MissingResourceException: Can't find bundle for base name){_GAP}'?{_TYPE}",
        cause="the resource bundle {name} was left out of the binary.",
        fix=_REGISTER,
        entry=_bundle,
    ),
    Signature(
        name="resource",
        needles=("access the resource at path", "Cannot access resource"),
        pattern=rf"(?:{_TRIED}access the resource|Cannot access resource"
        rf"(?: from module '(?P<module>[^'\n]{{1,200}}+)')?) at path{_GAP}'?(?P<name>[^\r\n']{{1,900}}?)"
        rf"(?:'\. To allow|{_GAP}without it being registered)",
        cause="the resource {name} was left out of this GraalVM image.",
        fix=_REGISTER,
        entry=_resource,
    ),
    Signature(
        name="resource-file-system",
        needles=("The Native Image Resource File System is not present",),
        pattern=r"The Native Image Resource File System is not present",
        cause="a bundled resource is opened as a Path, and the image's resource: file system is not open.",
        fix='open it first with FileSystems.newFileSystem(URI.create("resource:/"), Map.of()), '
        "or read the resource as a stream.",
    ),
    Signature(
        name="jackson-serializer",
        needles=("No serializer found for class ",),
        pattern=rf"No serializer found for class {_TYPE}(?: and no properties|\.?\r?$)",
        cause="Jackson sees no properties in {name}: it is not registered for reflection in this image.",
        fix="register the class and its accessors. Turning FAIL_ON_EMPTY_BEANS off only prints {{}} instead.",
        entry=_whole_type,
    ),
    Signature(
        name="jackson-creator",
        needles=("Cannot construct instance of `",),
        pattern=rf"Cannot construct instance of `{_TYPE}`[^\n]{{0,300}}?(?:no Creators|a native image)",
        cause="Jackson sees no constructor of {name}: it is not registered for reflection in this image.",
        fix="register the class and its constructors, and rebuild the image.",
        entry=_whole_type,
    ),
    Signature(
        name="protobuf",
        needles=('Generated message class "',),
        pattern=rf'Generated message class "{_TYPE}" missing method "(?P<method>\w{{1,200}}+)"',
        cause="protobuf looks up {method} by reflection, and its class is not registered in this image.",
        fix="register the class, and likewise every generated message, Builder and enum.",
        entry=_whole_type,
    ),
    Signature(
        name="missing-registration",
        needles=("RegistrationError",),
        pattern=r"Missing(?:Reflection|JNI|Resource|Serialization)RegistrationError(?:: \S| would be thrown)",
        cause="something that the program looks up by name is not registered in this GraalVM image.",
        fix="run the jar on this case with -agentlib:native-image-agent, and add the metadata it records.",
        fatal="as-error",
    ),
    Signature(
        name="no-such-method",
        needles=("NoSuchMethodException: ",),
        pattern=r"java\.lang\.NoSuchMethodException: (?P<name>[\w$.<>]{1,500}+\([^)\n]{0,900}+\))",
        cause="{name} is looked up by reflection. A GraalVM image hides what is not registered.",
        fix=_REGISTER,
        fatal="as-error",
        entry=_member,
    ),
    Signature(
        name="no-such-member",
        needles=("NoSuchFieldException: ", "NoSuchFieldError: ", "NoSuchMethodError: ", "LinkageError: "),
        pattern=r"java\.lang\.(?:NoSuchField(?:Exception|Error)|NoSuchMethodError|LinkageError): "
        r"(?:[\w$]{1,200}+(?:[./(]|\r?$)|')",
        cause="a member that is looked up by name is missing: not registered, or of another library version.",
        fix="register the class that holds it in reachability-metadata.json, with jniAccessible for JNI.",
        fatal="as-error",
    ),
    Signature(
        name="class-initialisation",
        needles=("Could not initialize class ",),
        pattern=rf"NoClassDefFoundError: Could not initialize class {_TYPE}",
        cause="the static initialiser of {name} threw, often over a missing resource or registration.",
        fix="look for the first exception in the output; this one only follows from it.",
        fatal="as-error",
    ),
    Signature(
        name="missing-class",
        needles=("ClassNotFoundException: ", "NoClassDefFoundError: "),
        pattern=rf"java\.lang\.(?:ClassNotFoundException|NoClassDefFoundError): {_DOTTED_TYPE}",
        cause="{name} is loaded by name, and was left out of the binary.",
        fix="put it on the build's class path and, for a GraalVM image, register it.",
        fatal="as-error",
        entry=_whole_type,
    ),
    Signature(
        name="bundled-library",
        needles=("Can't open lib",),
        pattern=r"Can't open (?P<name>lib/\S{1,300}\.(?:dll|so|dylib))\b",
        cause="the native library {name} was left out of the binary's resources.",
        fix="include it, and write resource patterns with forward slashes, on Windows too.",
        fatal="as-error",
        entry=_resource,
    ),
    Signature(
        name="bundled-resource",
        needles=(" precompiled ", " bundled ", " embedded "),
        pattern=r"(?:Missing|Cannot (?:open|find|load|read)|Could not (?:open|find|load|read)) "
        r"(?:precompiled|bundled|embedded) \S",
        cause="a resource that should be bundled was left out of the binary.",
        fix=_INCLUDE,
        fatal="never",
    ),
    Signature(
        name="resource-not-found",
        needles=("esource ",),
        pattern=r"\b[Rr]esource ['\"]?(?P<name>[\w./-]{1,300}\.\w{1,20})['\"]?"
        r"(?: relative to \S{1,300}+)? (?:was )?not found",
        cause="the resource {name} was left out of the binary.",
        fix=_INCLUDE,
        fatal="never",
        entry=_resource,
    ),
)

# How an image was built: start-up, charsets, protocols.

_ISOLATE = ("Failed to create the main Isolate",)
_ISOLATE_CODE = r"Failed to create the main Isolate\. \(code (?:%s)\)"
_OLD_CPU = "the image was built for a newer processor. GraalVM's default is x86-64-v3, or armv8.1-a."
_MARCH = "build with -march=compatibility, or with the oldest level that you support."

IMAGE_BUILD = (
    Signature(
        name="cpu-features",
        needles=("CPU features that are required by the image",),
        pattern=r"does not support (?:all of )?the following CPU features that are required by the image",
        cause=_OLD_CPU,
        fix=_MARCH,
    ),
    Signature(name="isolate-cpu", needles=_ISOLATE, pattern=_ISOLATE_CODE % "23", cause=_OLD_CPU, fix=_MARCH),
    Signature(
        name="isolate-page-size",
        needles=_ISOLATE,
        pattern=_ISOLATE_CODE % "8|24",
        cause="the image's heap cannot be mapped, mostly as it was built for a smaller page size than this.",
        fix="build with -H:PageSize=65536, the default from GraalVM for JDK 23 on.",
        page_size=True,
    ),
    Signature(
        name="isolate-address-space",
        needles=_ISOLATE,
        pattern=_ISOLATE_CODE % "801|802",
        cause="the image cannot reserve address space for its heap.",
        fix="lift any limit on virtual memory (ulimit -v), or build with -H:ReservedAddressSpaceSize.",
    ),
    Signature(
        name="isolate-stack",
        needles=_ISOLATE,
        pattern=_ISOLATE_CODE % "32",
        cause="the image cannot find the bounds of its stack, which glibc reads from /proc.",
        fix="check that /proc is mounted where it runs.",
    ),
    Signature(
        name="isolate",
        needles=_ISOLATE,
        pattern=_ISOLATE_CODE % r"-?\d{1,9}",
        cause="the GraalVM runtime could not start.",
        fix="look the code up in GraalVM's CEntryPointErrors.",
    ),
    Signature(
        name="fallback",
        needles=("No bin/java", "No bin\\java"),
        pattern=r"No bin[/\\]java(?:\.exe)? and (?:no environment variable|invalid) JAVA_HOME",
        cause="this is a GraalVM fallback image: a launcher that needs a JDK and the build's class path.",
        fix="build with --no-fallback, and add the metadata that the build then asks for.",
    ),
    Signature(
        name="unknown-option",
        needles=("Use -XX:PrintFlags=",),
        pattern=r"Could not find option '(?P<name>[^'\n]{1,200}+)'[^\n]{0,300}?Use -XX:PrintFlags=",
        cause="this GraalVM image has no run-time option {name}.",
        fix="take it out of the arguments. MissingRegistrationReportingMode needs GraalVM for JDK 23.",
    ),
    Signature(
        name="registration-warning",
        needles=("this run will print partial stack traces",),
        pattern=r"Note: this run will print partial stack traces of the locations where",
        cause="MissingRegistrationReportingMode is Warn, and the image met something unregistered.",
        fix="register what the traces name, and do not ship that mode: it writes to stdout.",
    ),
    Signature(
        name="url-protocol",
        needles=("URL protocol that was not enabled",),
        pattern=r"Accessing an? URL protocol that was not enabled",
        cause="the URL protocol was left out of this GraalVM image.",
        fix="build with --enable-url-protocols=http,https, or whichever the message names.",
    ),
    Signature(
        name="charset",
        needles=("UnsupportedCharsetException: ", "UnsupportedEncodingException: "),
        pattern=r"java\.(?:nio\.charset\.UnsupportedCharset|io\.UnsupportedEncoding)Exception: "
        r"(?P<name>[\w.:+-]{1,60}+)\r?$",
        cause="the charset {name} was left out. A GraalVM image holds only a few by default.",
        fix="build with -H:+AddAllCharsets.",
        fatal="as-error",
    ),
    Signature(
        name="path-encoding",
        needles=("input contains unmappable characters",),
        pattern=r"Malformed input or input contains unmappable characters: ",
        cause="file names are not read as UTF-8. A GraalVM image keeps the encoding of its build's locale.",
        fix="build under LC_ALL=C.UTF-8, with -J-Dsun.jnu.encoding=UTF-8. A jar needs that locale to run in.",
    ),
    Signature(
        name="unsupported-feature",
        needles=("UnsupportedFeatureError: ",),
        pattern=r"com\.oracle\.svm\.core\.jdk\.UnsupportedFeatureError: \S",
        cause="the program does something that a GraalVM image cannot, such as defining a class as it runs.",
        fix="avoid that code in the image, or do the work while the image is built.",
    ),
    Signature(
        name="segfault-dump",
        needles=("SegfaultHandler caught a segfault",),
        pattern=r"\[ \[ \w{0,20}SegfaultHandler caught a segfault(?:[^\n]{0,100}\nsiginfo)?",
        cause="the GraalVM image touched invalid memory, mostly in JNI or Unsafe code.",
        fix="read the top frames of the dump, and check the native libraries and their JNI metadata.",
    ),
)
