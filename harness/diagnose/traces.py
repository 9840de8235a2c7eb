"""Stack traces and abort messages: they prove a crash, and say little of its cause."""

from harness.diagnose.signature import Signature

_FRAME = ("\tat ", "  at ")
_UNCAUGHT = "an exception that the program does not handle."
_READ_IT = "read the trace from its top frame. If only the released binary does this, the build left "
_JAVA_FIX = _READ_IT + "something out: compare with the jar, through `native-smoke parity`."
_FIX = _READ_IT + "something out."

SIGNATURES = (
    Signature(
        name="java-trace",
        needles=_FRAME,
        pattern=r"^[ \t]{1,16}+at [\w$./@<>+-]{3,500}+"
        r"\((?:[\w$-]{1,200}+\.[a-z]{1,10}+(?::\d{1,9}+)?|Native Method|Unknown Source(?::\d{1,9}+)?"
        r"|SourceFile(?::\d{1,9}+)?)\)",
        message_above=r'Exception in thread "|(?<![\w$.])(?:[a-z][\w$]{0,99}+\.){1,30}+'
        r"[\w$]{0,200}(?:Exception|Error|Throwable)\w{0,30}+(?::|\r?$)",
        cause=_UNCAUGHT,
        fix=_JAVA_FIX,
    ),
    Signature(
        name="java-uncaught",
        needles=('Exception in thread "',),
        pattern=r'Exception in thread "[^"\n]{0,200}+":? [\w$]{1,200}+\.[\w$]',
        cause=_UNCAUGHT,
        fix=_JAVA_FIX,
    ),
    Signature(
        name="jvm-fatal-error",
        needles=("# A fatal error has been detected by the Java",),
        pattern=r"^# A fatal error has been detected by the Java[^\n]{0,60}+(?:\n#\r?\n# [^\n])?",
        cause="the JVM crashed, mostly in a native library.",
        fix="read the hs_err_pid file that it wrote; --keep-temp keeps it.",
    ),
    Signature(
        name="python-trace",
        needles=("Traceback (most recent call last):",),
        pattern=r'^[ |]{1,16}+File "[^"\n]{1,500}+", line \d',
        message_below=r"^(?:[ |]{0,16}\| )?[A-Za-z_][\w.]{0,200}+(?::|\r?$)",
        cause=_UNCAUGHT,
        fix="read the trace from its last frame. If only the released binary does this, the bundle "
        "lacks a module or a data file.",
    ),
    Signature(
        name="python-fatal-error",
        needles=("Fatal Python error: ", "Failed to execute script", " Python lib", " Python shared lib"),
        pattern=r"^Fatal Python error: \S|\[(?:PYI-)?\d{1,10}(?::ERROR)?\] "
        r"(?:Failed to execute script|(?:Error loading|Failed to load) Python (?:shared )?lib)",
        cause="the bundled Python could not start, or its script ended in an exception.",
        fix="for PyInstaller, build with --debug=imports to see what the bundle lacks.",
    ),
    Signature(
        name="go-trace",
        needles=("goroutine ",),
        pattern=r"^goroutine \d{1,20}+ (?:gp=[^\[\n]{1,100}+)?\[[^\]\n]{1,100}+\]:\r?$",
        message_above=r"panic: |fatal error: |^SIG[A-Z]{2,6}: ",
        cause="a Go panic or fatal error.",
        fix="read the first goroutine from its top frame.",
    ),
    Signature(
        name="go-panic",
        needles=("panic: runtime error: ", "fatal error: "),
        pattern=r"^(?:panic: runtime error: |fatal error: (?:all goroutines are asleep|concurrent map "
        r"|unexpected signal|stack overflow))",
        cause="a Go panic or fatal error.",
        fix="run it with GOTRACEBACK=all to see where.",
    ),
    Signature(
        name="rust-panic",
        needles=(" panicked at ", " has overflowed its stack"),
        pattern=r"thread '[^'\n]{0,200}+' (?:\(\d{1,20}+\) )?"
        r"(?:panicked at (?:'|[^\n]{1,500}?:\d{1,9}+:\d{1,9}+(?::\r?\n[^\n])?)|has overflowed its stack)",
        cause="a Rust panic.",
        fix='set env = {{ RUST_BACKTRACE = "1" }} in the case to see how it got there.',
    ),
    Signature(
        name="dotnet-uncaught",
        needles=("Unhandled exception. ", "Unhandled Exception:"),
        pattern=r"Unhandled (?:exception\.|Exception:)\s{1,4}+[\w.]{1,300}Exception\b",
        cause=_UNCAUGHT,
        fix=_READ_IT + "something out: mend the trimming warnings of `dotnet publish`.",
    ),
    Signature(
        name="dotnet-trace",
        needles=("   at ",),
        pattern=r"^   at \w{1,200}+\.[\w.`<>+|$,\[\]]{1,500}+\([^)\n]{0,900}+\)"
        r"(?: in [^\n]{1,500}:line \d{1,9}+| \+ 0x[0-9a-f]{1,16}+)?\r?$",
        message_above=r"Process terminated|(?<![\w.])[\w.]{1,300}Exception(?::| \(|\r?$)",
        cause=_UNCAUGHT,
        fix=_READ_IT + "something out: mend the trimming warnings of `dotnet publish`.",
    ),
    Signature(
        name="node-trace",
        needles=("    at ",),
        pattern=r"^ {4,8}+at (?:[^(\n]{1,300}+\((?:node:|file:|internal/|/|[A-Z]:[\\/])|node:|file:///)"
        r"[^\n]{1,500}?:\d{1,9}+:\d{1,9}+\)?(?: \{)?\r?$",
        message_above=r"\b\w{0,60}Error(?: \[\w{1,60}\])?(?::|\r?$)|^error: ",
        cause=_UNCAUGHT,
        fix=_FIX,
    ),
    Signature(
        name="sanitizer",
        needles=("Sanitizer: ",),
        pattern=r"(?:==\d{1,10}==\s?ERROR|^WARNING|^SUMMARY): [A-Z][A-Za-z]{1,30}Sanitizer: ",
        cause="a sanitizer found a memory or threading error. It also shows that this is a debug build.",
        fix="mend the error, and release a build without -fsanitize.",
    ),
    Signature(
        name="heap-corruption",
        needles=("*** ", "(): ", "double free or corruption", "corrupted "),
        pattern=r"\*\*\* (?:stack smashing|buffer overflow) detected \*\*\*"
        r"|^(?:free|malloc|realloc|munmap_chunk)\(\): (?:invalid|double free|corrupted|unaligned|memory)"
        r"|^double free or corruption \(|^corrupted (?:size vs\. prev_size|double-linked list)",
        cause="glibc found the program's memory corrupted, and stopped it.",
        fix="run this case on a build with -fsanitize=address.",
    ),
    Signature(
        name="abort",
        needles=("terminate called ", "libc++abi", ": Assertion `", "Assertion failed: "),
        pattern=r"^terminate called (?:after throwing|without an active)[^\n]{0,300}+(?:\n  what\(\))?"
        r"|^libc\+\+abi(?:\.dylib)?: terminating|: Assertion `[^\n]{1,500}' failed\.\r?$"
        r"|^Assertion failed: [^\n]{1,900}(?:, line \d{1,9}+\.?|: \d{1,9}+\))\r?$",
        cause="a failed assertion, or a C++ exception that the program does not handle.",
        fix="run this case in a debugger to see where.",
    ),
)
