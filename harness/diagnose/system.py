"""Known messages of the loaders, and of a system that lacks what the build machine had."""

from harness.diagnose.signature import Signature

_SHIP_IT = "link it statically, or ship it in the archive."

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
