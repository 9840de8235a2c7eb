"""Known messages of .NET, Go, PyInstaller and the JVM's own runtime."""

from harness.diagnose.signature import Signature

_SOURCE_GENERATION = "serialise through a source-generated JsonSerializerContext that lists the type."

SIGNATURES = (
    Signature(
        name="dotnet-json-reflection",
        needles=("Reflection-based serialization has been disabled",),
        pattern=r"Reflection-based serialization has been disabled(?: for this application|\.?\r?$)",
        cause="trimming or Native AOT turned System.Text.Json's reflection off.",
        fix=_SOURCE_GENERATION,
    ),
    Signature(
        name="dotnet-json-type",
        needles=("JsonTypeInfo metadata for type '",),
        pattern=r"JsonTypeInfo metadata for type '(?P<name>[^'\n]{1,500}+)' was not provided",
        cause="{name} is missing from the source-generated JsonSerializerContext.",
        fix="add a [JsonSerializable] attribute for it to the context.",
    ),
    Signature(
        name="dotnet-aot",
        needles=("' is missing native code or metadata",),
        pattern=r"' is missing native code or metadata",
        cause="Native AOT compiled no code for a type that is made by reflection.",
        fix="mend the IL2xxx and IL3xxx warnings of `dotnet publish`, or name the type in code.",
    ),
    Signature(
        name="dotnet-trimmed",
        needles=("System.Missing",),
        pattern=r"System\.Missing(?:Method|Field|Member)Exception: \S",
        cause="trimming removed a member that is only reached by reflection.",
        fix="keep it with [DynamicDependency] or [DynamicallyAccessedMembers], or a TrimmerRootAssembly.",
        fatal="as-error",
    ),
    Signature(
        name="dotnet-icu",
        needles=("Couldn't find a valid ICU package",),
        pattern=r"Couldn't find a valid ICU package installed on the system",
        cause="the .NET binary needs libicu, which slim systems lack.",
        fix="publish with InvariantGlobalization set to true, or ship ICU with it.",
    ),
    Signature(
        name="dotnet-runtime",
        needles=("You must install",),
        pattern=r"You must install (?:or update )?\.NET to run this application",
        cause="the binary is only a launcher for an installed .NET runtime.",
        fix="publish with --self-contained, or with Native AOT.",
    ),
    Signature(
        name="go-cgo",
        needles=("CGO_ENABLED=0",),
        pattern=r"(?:compiled|built) with '?CGO_ENABLED=0",
        cause="a feature that needs cgo was compiled out, as happens by default when cross-compiling.",
        fix="build with CGO_ENABLED=1 and a C cross-compiler, or use a pure Go library.",
        fatal="never",
    ),
    Signature(
        name="go-cpu",
        needles=("This program can only be run on ",),
        pattern=r"This program can only be run on (?:AMD64 |ARM64 )?processors with",
        cause="the binary was built for a newer processor.",
        fix="build with GOAMD64=v1, or the oldest level that you support.",
    ),
    Signature(
        name="python-module",
        needles=("ModuleNotFoundError: ",),
        pattern=r"ModuleNotFoundError: No module named '(?P<name>[\w.]{1,200}+)'",
        cause="the module {name} was left out: a bundler misses what is imported by name.",
        fix="for PyInstaller, build with --hidden-import {name} or --collect-submodules.",
        fatal="as-error",
    ),
    Signature(
        name="python-metadata",
        needles=("No package metadata was found for ",),
        pattern=r"PackageNotFoundError: No package metadata was found for (?P<name>[\w.-]{1,200}+)",
        cause="the package metadata of {name} was left out of the bundle.",
        fix="for PyInstaller, build with --copy-metadata {name}.",
        fatal="as-error",
    ),
    Signature(
        name="pyinstaller-data",
        needles=("_MEI",),
        pattern=r"No such file or directory: '[^'\n]{0,300}_MEI\w",
        cause="a data file was left out of the PyInstaller bundle.",
        fix="build with --add-data or --collect-data.",
        fatal="as-error",
    ),
    Signature(
        name="pyinstaller-unpacking",
        needles=("create temporary directory", "Failed to extract "),
        pattern=r"\[(?:PYI-)?\d{1,10}(?::ERROR)?\] (?:INTERNAL ERROR: cannot create temporary directory"
        r"|Could not create temporary directory|Failed to extract )",
        cause="a one-file PyInstaller binary could not unpack itself into the temp folder.",
        fix="build with --onedir, or tell users to point TMPDIR at a writable folder.",
    ),
    Signature(
        name="native-library",
        needles=("UnsatisfiedLinkError: ",),
        pattern=r"java\.lang\.UnsatisfiedLinkError: (?:[Nn]o \S{1,200}+ in |Can't load|Unable to load"
        r"|Native [Ll]ibrary|[/']|[A-Z]:\\|[\w$]{1,200}+\.\w)",
        cause="a native library was not shipped, or cannot be loaded here.",
        fix="ship it beside the binary or as a resource, for this platform, with its JNI metadata.",
        fatal="as-error",
    ),
    Signature(
        name="out-of-memory",
        needles=("OutOfMemoryError: ", "out of memory", "memory allocation of "),
        pattern=r"java\.lang\.OutOfMemoryError: (?:Java heap|Garbage-collected|GC overhead|Metaspace|Could)"
        r"|^fatal error: (?:runtime: )?out of memory\r?$|JavaScript heap out of memory"
        r"|^memory allocation of \d{1,20} bytes failed",
        cause="the program ran out of memory.",
        fix="compare its peak memory with an earlier release's, and with the environment's `memory`.",
        fatal="as-error",
    ),
)
