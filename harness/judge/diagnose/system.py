"""Known messages of loaders and runtimes, of a system unlike the build machine, and signals."""

from harness.judge.diagnose.signature import Signature

_SHIP_IT = "link it statically, or ship it in the archive."

PAGE_SIZE = (
    Signature(
        name="jemalloc-page-size",
        needles=("Unsupported system page size",),
        pattern=r"<jemalloc>: Unsupported system page size",
        cause="jemalloc was built for smaller memory pages than this system has. "
        "Many arm64 systems have pages of 16 or 64 KiB.",
        fix="build with JEMALLOC_SYS_WITH_LG_PAGE=16 in Rust, or configure jemalloc --with-lg-page=16.",
        page_size=True,
    ),
    Signature(
        name="segment-alignment",
        needles=("ELF load command ",),
        pattern=r"ELF load command (?:alignment|address/offset) not (?:page-|properly )aligned",
        cause="a file was linked for smaller memory pages than this system has, or patchelf or strip "
        "moved its segments.",
        fix="link with -Wl,-z,max-page-size=65536. Strip before patchelf, and give it --page-size 65536.",
        fatal="as-error",
        page_size=True,
    ),
    Signature(
        name="runtime-page-size",
        needles=("system page size",),
        pattern=r"fatal error: bad system page size|\b(?i:unsupported|incompatible) system page size",
        cause="its runtime or allocator was built for another size of memory page than this system has.",
        fix="build it for pages of 64 KiB, or have it ask the system for their size.",
        fatal="as-error",
        page_size=True,
    ),
)

LOADERS = (
    Signature(
        name="leaked-libraries",
        needles=("_MEI",),
        pattern=r"_MEI\w{1,20}+/\S{1,200}+ (?:version `\S{1,60}' not found|no version information available"
        r"|undefined symbol)",
        cause="a child process loaded the bundle's libraries, through PyInstaller's LD_LIBRARY_PATH.",
        fix="restore LD_LIBRARY_PATH from LD_LIBRARY_PATH_ORIG before starting other programs.",
    ),
    Signature(
        name="glibc-version",
        needles=("version `GLIBC_", "version 'GLIBC_"),
        pattern=r"version [`'](?P<name>GLIBC_[\w.]{1,30}+)' not found",
        cause="the binary needs {name}: it was built on a newer glibc than this system has.",
        fix="build on the oldest system that you support, or link statically with musl. "
        "Promise min_glibc to catch this on any machine.",
    ),
    Signature(
        name="library-version",
        needles=("' not found (required by ",),
        pattern=r"version `(?P<name>[\w.]{1,60}+)' not found \(required by ",
        cause="the binary needs {name}, from a newer library than this system has.",
        fix="build on an older system, or link that library statically (-static-libstdc++).",
    ),
    Signature(
        name="noexec",
        needles=("failed to map segment",),
        pattern=r": failed to map segment from shared object",
        cause="a library is unpacked into a folder that is mounted noexec, mostly the temp folder.",
        fix="link it in or ship it beside the binary, or let users choose where it is unpacked.",
        fatal="as-error",
    ),
    Signature(
        name="missing-library",
        needles=(": cannot open shared object file",),
        pattern=r"(?<![\w.+/-])(?P<name>[\w.+/-]{1,300}+): cannot open shared object file: ",
        cause="the binary needs {name}, which this system lacks.",
        fix=_SHIP_IT,
        fatal="as-error",
    ),
    Signature(
        name="missing-symbol",
        needles=(": symbol lookup error: ", "error while loading shared libraries: "),
        pattern=r": (?:symbol lookup error|error while loading shared libraries): \S",
        cause="a library on this system is not the one that the binary was linked with.",
        fix=_SHIP_IT,
    ),
    Signature(
        name="glibc-cpu",
        needles=("CPU ISA level is lower", "Fatal glibc error: CPU"),
        pattern=r"CPU ISA level is lower than required|Fatal glibc error: CPU does not support",
        cause="the binary, or a library of it, was built for a newer processor.",
        fix="build with -march set to the oldest level that you support, on a system that runs there.",
    ),
    Signature(
        name="musl-library",
        needles=("Error loading shared library ",),
        pattern=r"Error loading shared library (?P<name>[^\s:]{1,300}+): ",
        cause="the binary needs {name}, which this musl system lacks.",
        fix="publish a static or musl build, or ship the library in the archive.",
    ),
    Signature(
        name="musl-symbol",
        needles=("Error relocating ",),
        pattern=r"Error relocating [^\n]{1,500}?: (?P<name>\w{1,300}+): symbol not found",
        cause="the binary needs {name}, which musl lacks: it was most likely built for glibc.",
        fix="publish a static or musl build.",
    ),
    Signature(
        name="missing-loader",
        needles=("Could not open '/lib",),
        pattern=r"qemu-[\w-]{1,30}+: Could not open '(?P<name>/lib[^'\n]{1,200}+)'",
        cause="the binary asks for the loader {name}, which is not there.",
        fix="install that architecture's C library, or link statically.",
    ),
    Signature(
        name="dyld-library",
        needles=("Library not loaded: ",),
        pattern=r"dyld(?:\[\d{1,10}\])?: Library not loaded: (?P<name>[^\r\n]{1,300}+)",
        cause="the binary needs {name}, which is not part of macOS.",
        fix="link it statically, or ship it in the archive and refer to it through @rpath.",
    ),
    Signature(
        name="dyld-symbol",
        needles=("Symbol not found: ",),
        pattern=r"dyld(?:\[\d{1,10}\])?: (?:lazy symbol binding failed: )?Symbol not found: ",
        cause="the binary was built for a newer macOS than this one.",
        fix="set MACOSX_DEPLOYMENT_TARGET for the build, and promise min_macos.",
    ),
    Signature(
        name="windows-dll",
        needles=("code execution cannot proceed because ", "err:module:import_dll Library "),
        pattern=r"(?:code execution cannot proceed because|err:module:import_dll Library) "
        r"(?P<name>\S{1,200}+) (?:was not found|\(which is needed by)",
        cause="the binary needs {name}, which is not part of Windows.",
        fix="link it statically (/MT for the C runtime), or ship it beside the .exe.",
    ),
    Signature(
        name="wrong-architecture",
        needles=("xec format error", "Bad CPU type in executable", "not a valid Win32 application"),
        pattern=r"[Ee]xec format error|Bad CPU type in executable|not a valid Win32 application",
        cause="a program was built for another system or processor.",
        fix="check the file with `native-smoke inspect`, and the build job that uploads it.",
        fatal="never",
    ),
)

_SOURCE_GENERATION = "serialise through a source-generated JsonSerializerContext that lists the type."

RUNTIMES = (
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
        name="node-addon",
        needles=("Cannot find native binding", "NODE_MODULE_VERSION"),
        pattern=r"Error: Cannot find native binding|compiled against a different Node\.js version using",
        cause="the addon for this platform was not installed, or was built for another Node.js.",
        fix="publish its package, list it under optionalDependencies, and build it on Node-API.",
        fatal="never",
    ),
    Signature(
        name="perl-module",
        needles=(" in @INC ",),
        line=r"Can't locate (?P<name>[\w/]{1,200}+\.pm) in @INC ",
        cause="the module {name} was left out of the bundle.",
        fix="for PAR::Packer, name it with -M.",
        fatal="as-error",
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
        r"|JavaScript heap out of memory",
        line=r"fatal error: (?:runtime: )?out of memory\r?$|memory allocation of \d{1,20} bytes failed",
        cause="the program ran out of memory.",
        fix="compare its peak memory with an earlier release's, and with the environment's `memory`.",
        fatal="as-error",
    ),
)

SURROUNDINGS = (
    Signature(
        name="read-only",
        needles=("ead-only file system", "EROFS"),
        pattern=r"[Rr]ead-only file system|\bEROFS\b",
        cause="the program writes to a read-only place, such as the folder that it is installed in.",
        fix="write to the temp or cache folder, and carry on without a cache that cannot be written.",
        fatal="never",
    ),
    Signature(
        name="time-zone",
        needles=("unknown time zone", "No time zone found with key", "Unknown time-zone ID"),
        pattern=r"unknown time zone|No time zone found with key|Unknown time-zone ID",
        cause="the binary holds no time zone data, and this system has none either.",
        fix="bundle it: import time/tzdata in Go, or the tzdata package in Python.",
        fatal="never",
    ),
    Signature(
        name="no-home",
        needles=("$HOME", "determine home directory"),
        pattern=r"\$HOME (?:is|are) (?:not )?defined|\$HOME is not set|Could not determine home directory",
        cause="the program needs HOME, which services and some containers do not set.",
        fix="fall back on the temp folder, or do without the cache or settings.",
        fatal="never",
    ),
    Signature(
        name="unknown-user",
        needles=("unknown userid", "getpwuid", "uv_os_get_passwd", "Current requires cgo"),
        pattern=r"unknown userid|getpwuid|uv_os_get_passwd|user: Current requires cgo",
        cause="the program looks its user up, and a container's user often has no entry in /etc/passwd.",
        fix="use HOME and USER where the lookup fails.",
        fatal="never",
    ),
    Signature(
        name="builders-home",
        needles=("ermission denied", "AccessDeniedException"),
        pattern=r"(?:ermission denied|AccessDeniedException)[^\n/]{0,40}+/(?:home/|Users/|root\b)"
        r"|(?<![\w.-])/(?:home/|Users/|root\b)[^\n]{0,300}?[Pp]ermission denied",
        cause="the home folder of the user who built the binary is baked into it.",
        fix="read the home folder when the program runs. In a GraalVM image, "
        "use --initialize-at-run-time for the class that keeps it.",
        fatal="never",
    ),
    Signature(
        name="certificates",
        needles=("certificate signed by unknown", "CERTIFICATE_VERIFY_FAILED", "trustAnchors parameter"),
        pattern=r"certificate signed by unknown authority|CERTIFICATE_VERIFY_FAILED|trustAnchors parameter",
        cause="the binary finds no root certificates that it can use.",
        fix="bundle them, or read the system's store when the program runs.",
        fatal="never",
    ),
)

# Symptoms that come with no message, each as a cause and a fix.

_MEMORY = (
    "the program touched invalid memory, or overflowed its stack.",
    "run this case in a debugger. If only the released file does this, check stripping and packing.",
)
_INSTRUCTION = (
    "the binary uses an instruction that this processor lacks, or it ran into a compiler's trap.",
    "build for the oldest processor that you support (-march=x86-64-v2; for GraalVM -march=compatibility), "
    "never with -march=native.",
)
_ABORT = (
    "the program stopped itself: a failed assertion, a panic or corrupted memory.",
    "read the end of its stderr, or run this case in a debugger.",
)
_DIVISION = ("an integer division by zero.", "run this case in a debugger.")

SIGNALS = {
    "SIGILL": _INSTRUCTION,
    "SIGSEGV": _MEMORY,
    "SIGABRT": _ABORT,
    "SIGTRAP": _ABORT,
    "SIGFPE": _DIVISION,
    "SIGKILL": (
        "the system killed it: for lack of memory or, on macOS, for an invalid signature.",
        "check its peak memory against the environment's `memory`; on macOS, sign it after the last change.",
    ),
    "SIGBUS": (
        "a misaligned access, or a mapped file that is cut short or on a full disk.",
        "check that the binary and its data files are whole, and the space in the temp folder.",
    ),
    "SIGPIPE": ("it wrote to a pipe that nothing reads any more.", "check the programs that it starts."),
    "SIGSYS": ("it made a system call that this sandbox forbids.", "find the call with strace."),
    "STATUS_ACCESS_VIOLATION": _MEMORY,
    "STATUS_STACK_OVERFLOW": (
        "the stack overflowed. The main thread gets 1 MB on Windows, and mostly 8 MB elsewhere.",
        "recurse less, or link with a larger /STACK.",
    ),
    "STATUS_ILLEGAL_INSTRUCTION": _INSTRUCTION,
    "STATUS_INTEGER_DIVIDE_BY_ZERO": _DIVISION,
    "STATUS_STACK_BUFFER_OVERRUN": _ABORT,
    "STATUS_HEAP_CORRUPTION": _ABORT,
    "STATUS_DLL_NOT_FOUND": (
        "the binary needs a DLL that this machine lacks, often VCRUNTIME140.dll.",
        "`native-smoke inspect` lists its libraries. Link them statically, or ship them beside the .exe.",
    ),
    "STATUS_ENTRYPOINT_NOT_FOUND": (
        "a DLL on this machine is older than the one that the binary was linked with.",
        "build for an older Windows, or ship the DLL beside the .exe.",
    ),
    "STATUS_INVALID_IMAGE_FORMAT": (
        "the binary, or a DLL that it loads, is for another architecture.",
        "check the files with `native-smoke inspect`.",
    ),
}
