"""Known messages of GraalVM 22 to 25, the JVM and Java libraries about classes and resources."""

from harness.diagnose import metadata
from harness.diagnose.signature import Signature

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

SIGNATURES = (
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
        pattern=r"^(?:Error: Invalid or corrupt jarfile|no main manifest attribute, in) \S",
        cause="`java -jar` cannot start this file: it is damaged, or its manifest names no main class.",
        fix="publish the runnable jar, with its dependencies and a Main-Class, or set `command` for it.",
    ),
    Signature(
        name="array",
        needles=("instantiate the array class",),
        pattern=rf"{_VERB}instantiate the array class{_GAP}'?{_TYPE}",
        cause="the array type {name} is created by reflection, and is not in this GraalVM image.",
        fix="register the array type itself; registering its element is not enough.",
        entry=metadata.bare_type,
    ),
    Signature(
        name="array-before-24",
        needles=("[] is instantiated reflectively",),
        pattern=rf"Class {_TYPE} is instantiated reflectively but was never registered",
        cause="the array type {name} is created by reflection, and is not in this GraalVM image.",
        fix="register the array type itself; registering its element is not enough.",
        entry=metadata.allocated_type,
    ),
    Signature(
        name="unsafe-allocation",
        needles=(" is instantiated reflectively",),
        pattern=rf"(?:Type|Class) {_TYPE} is instantiated reflectively but was never registered",
        cause="{name} is created without a constructor, which this GraalVM image was not told of.",
        fix=_REGISTER,
        entry=metadata.allocated_type,
    ),
    Signature(
        name="unsafe-instantiation",
        needles=("reflectively unsafe instantiate",),
        pattern=rf"{_VERB}unsafe instantiate(?: class)?{_GAP}'?{_TYPE}",
        cause="{name} is created without a constructor, which this GraalVM image was not told of.",
        fix=_REGISTER,
        entry=metadata.allocated_type,
    ),
    Signature(
        name="proxy",
        needles=("the proxy class inheriting", "Proxy class defined by interfaces"),
        pattern=rf"(?:{_VERB}access the proxy class inheriting|Proxy class defined by interfaces)"
        rf"{_GAP}{_INTERFACES}",
        cause="a dynamic proxy is not in this GraalVM image, which cannot make one while it runs.",
        fix="register its interfaces, in this order.",
        entry=metadata.proxy,
    ),
    Signature(
        name="jni",
        needles=_REFLECTIVELY,
        pattern=rf"{_VERB}access (?P<kind>class|field|method){_GAP}{_MEMBER}"
        rf"(?:{_GAP}without it being registered for runtime JNI access|\. To allow this operation)",
        cause="native code looks up {name}, which is not registered for JNI in this GraalVM image.",
        fix=_REGISTER,
        entry=metadata.jni_member,
    ),
    Signature(
        name="reflection",
        needles=_REFLECTIVELY,
        pattern=rf"{_VERB}(?:access|invoke|read or write)(?: the)?(?: (?:class|field|method|constructor))?"
        rf"{_GAP}'?{_MEMBER}(?:'|{_GAP}without it being registered)",
        cause="{name} is not registered for reflection in this GraalVM image.",
        fix=_REGISTER,
        entry=metadata.member,
    ),
    Signature(
        name="reflection-22",
        needles=("Runtime reflection is not supported for ",),
        pattern=rf"Runtime reflection is not supported for {_MEMBER}\r?$",
        cause="{name} is not registered for reflection in this GraalVM image.",
        fix=_REGISTER,
        entry=metadata.member,
    ),
    Signature(
        name="record",
        needles=("Record components not available",),
        pattern=rf"Record components not available for record class {_TYPE}",
        cause="the accessors of the record {name} are not registered for reflection in this GraalVM image.",
        fix="register the record with all its methods, and rebuild the image.",
        entry=metadata.whole_type,
    ),
    Signature(
        name="serialization",
        needles=("serialize or deserialize", "SerializationConstructorAccessor class not found"),
        pattern=rf"(?:{_TRIED}serialize or deserialize{_GAP}(?:class )?|Cannot serialize or deserialize '"
        rf"|SerializationConstructorAccessor class not found for declaringClass: ){_TYPE}",
        cause="{name} is not registered for Java serialization in this GraalVM image.",
        fix=_REGISTER,
        entry=metadata.serializable_type,
    ),
    Signature(
        name="bundle",
        needles=("resource bundle with name", "Can't find bundle for base name"),
        pattern=rf"(?:(?:{_TRIED}access the|Cannot access) resource bundle with name"
        rf"|MissingResourceException: Can't find bundle for base name){_GAP}'?{_TYPE}",
        cause="the resource bundle {name} was left out of the binary.",
        fix=_REGISTER,
        entry=metadata.bundle,
    ),
    Signature(
        name="resource",
        needles=("access the resource at path", "Cannot access resource"),
        pattern=rf"(?:{_TRIED}access the resource|Cannot access resource"
        rf"(?: from module '(?P<module>[^'\n]{{1,200}}+)')?) at path{_GAP}'?(?P<name>[^\r\n']{{1,900}}?)"
        rf"(?:'\. To allow|{_GAP}without it being registered)",
        cause="the resource {name} was left out of this GraalVM image.",
        fix=_REGISTER,
        entry=metadata.resource,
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
        entry=metadata.whole_type,
    ),
    Signature(
        name="jackson-creator",
        needles=("Cannot construct instance of `",),
        pattern=rf"Cannot construct instance of `{_TYPE}`[^\n]{{0,300}}?(?:no Creators|a native image)",
        cause="Jackson sees no constructor of {name}: it is not registered for reflection in this image.",
        fix="register the class and its constructors, and rebuild the image.",
        entry=metadata.whole_type,
    ),
    Signature(
        name="protobuf",
        needles=('Generated message class "',),
        pattern=rf'Generated message class "{_TYPE}" missing method "(?P<method>\w{{1,200}}+)"',
        cause="protobuf looks up {method} by reflection, and its class is not registered in this image.",
        fix="register the class, and likewise every generated message, Builder and enum.",
        entry=metadata.whole_type,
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
        entry=metadata.member,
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
        entry=metadata.whole_type,
    ),
    Signature(
        name="bundled-library",
        needles=("Can't open lib",),
        pattern=r"Can't open (?P<name>lib/\S{1,300}\.(?:dll|so|dylib))\b",
        cause="the native library {name} was left out of the binary's resources.",
        fix="include it, and write resource patterns with forward slashes, on Windows too.",
        fatal="as-error",
        entry=metadata.resource,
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
        entry=metadata.resource,
    ),
)
