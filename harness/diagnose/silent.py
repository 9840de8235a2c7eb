"""Symptoms that come with no message: a signal, a Windows status, an empty object."""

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

HOLLOW_IN_GRAALVM = (
    "the finding's class is not registered for reflection in this GraalVM image.",
    "add the class and its accessors to reachability-metadata.json.",
)
HOLLOW = (
    "the serialiser sees no fields: a class not registered for reflection in a GraalVM image, "
    "properties trimmed from a .NET build, or unexported fields in Go.",
    "add the class and its accessors to reachability-metadata.json; in .NET use a JsonSerializerContext; "
    "in Go export the fields.",
)
