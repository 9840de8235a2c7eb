"""Known messages of a GraalVM image about how it was built: start-up, charsets, protocols."""

from harness.diagnose.signature import Signature

_ISOLATE = ("Failed to create the main Isolate",)
_ISOLATE_CODE = r"Failed to create the main Isolate\. \(code (?:%s)\)"
_OLD_CPU = "the image was built for a newer processor. GraalVM's default is x86-64-v3, or armv8.1-a."
_MARCH = "build with -march=compatibility, or with the oldest level that you support."

SIGNATURES = (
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
