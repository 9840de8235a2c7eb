"""Stack traces and abort messages: they prove a crash, and say little of its cause."""

import re

from harness.judge.diagnose.signature import Signature

_JAVA_FRAME = (
    r"at [\w$./@<>+-]{3,500}+\((?:[\w$-]{1,200}+\.[a-z]{1,10}+(?::\d{1,9}+)?|Native Method"
    r"|Unknown Source(?::\d{1,9}+)?|SourceFile(?::\d{1,9}+)?)\)"
)
# Not Killed or Terminated: a healthy tool may end its own child.
_FAULT = r"(?:Segmentation fault|Bus error|Illegal instruction|Floating point exception|Trace/\w{3,10}+ trap)"
_SIGNAL = r"SIG(?:SEGV|BUS|ILL|FPE|ABRT|TRAP)"
_UNCAUGHT = "an exception that the program does not handle."
_READ_IT = "read the trace from its top frame. If only the released binary does this, the build left "
_JAVA_FIX = _READ_IT + "something out: compare with the jar, through `native-smoke parity`."
_FIX = _READ_IT + "something out."

# A launcher may answer any failure of the program in its package with a trace of its own.
_PLAIN_STATUS = r"(?!13[2-9])\d{1,3}+"  # not how a shell or Windows reports a signal or a fault
_RELAYED_STATUS = re.compile(
    r"(?m)^Error: Command failed: (?>[^\n]{0,500}?node_modules)[^\n]*+(?:\n[^\n]{0,900}+){0,3}?"
    rf"(?:\n    at [^\n]{{0,900}}+){{1,50}}+\s++status: {_PLAIN_STATUS},\s++signal: null,"
    r"\s++output: \[ null, null, null \]"
    r"|Traceback \(most recent call last\):\r?\n(?:  [^\n]{0,900}+\n){1,50}+"
    r"subprocess\.CalledProcessError: Command '(?>[^,\n]{0,500}?site-packages)[^\n]*?"
    rf" returned non-zero exit status {_PLAIN_STATUS}\."
)


def without_relayed_status(text: str) -> str:
    if "checkExecSyncError" in text or "CalledProcessError" in text:
        return _RELAYED_STATUS.sub("", text, count=1)
    return text


TRACES = (
    Signature(
        name="java-trace",
        needles=("\tat ", "  at ", "] at ", ": at ", "| at ", "> at ", "- at ", "ERROR at "),
        pattern=rf"\t{_JAVA_FRAME}",
        line=rf"[ \t]{{0,16}}+{_JAVA_FRAME}",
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
        line=r"# A fatal error has been detected by the Java[^\n]{0,60}+(?:\n#\r?\n# [^\n])?",
        cause="the JVM crashed, mostly in a native library.",
        fix="read the hs_err_pid file that it wrote; --keep-temp keeps it.",
    ),
    Signature(
        name="python-trace",
        needles=("Traceback (most recent call last):",),
        line=r'[ |]{1,16}+File "[^"\n]{1,500}+", line \d',
        message_below=r"(?:[ |]{0,16}\| )?[A-Za-z_][\w.]{0,200}+(?::|\r?$)",
        cause=_UNCAUGHT,
        fix="read the trace from its last frame. If only the released binary does this, the bundle "
        "lacks a module or a data file.",
    ),
    Signature(
        name="python-rich-trace",
        needles=(" Traceback (most recent call last) ",),
        line=r"[╭┌+][─-]{1,200}+ Traceback \(most recent call last\) [─-]",
        message_below=r"[A-Za-z_][\w.]{0,200}+(?::|\r?$)",
        cause=_UNCAUGHT,
        fix="read the trace from its last frame.",
    ),
    Signature(
        name="python-fatal-error",
        needles=("Fatal Python error: ", "Failed to execute script", " Python lib", " Python shared lib"),
        line=r"Fatal Python error: \S",
        pattern=r"\[(?:PYI-)?\d{1,10}(?::ERROR)?\] "
        r"(?:Failed to execute script|(?:Error loading|Failed to load) Python (?:shared )?lib)",
        cause="the bundled Python could not start, or its script ended in an exception.",
        fix="for PyInstaller, build with --debug=imports to see what the bundle lacks.",
    ),
    Signature(
        name="go-trace",
        needles=("goroutine ",),
        pattern=r"(?<!\S)goroutine \d{1,20}+ (?:gp=[^\[\n]{1,100}+)?\[[^\]\n]{1,100}+\]:\r?$",
        message_above=r"panic: |fatal error: |^SIG[A-Z]{2,6}: ",
        cause="a Go panic or fatal error.",
        fix="read the first goroutine from its top frame.",
    ),
    Signature(
        name="go-panic",
        needles=("panic: runtime error: ", "fatal error: "),
        line=r"(?:panic: runtime error: |fatal error: (?:all goroutines are asleep|concurrent map "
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
        name="rust-panic-hook",  # color-eyre and its kin, miette, and a panic that the tool caught
        needles=("The application panicked", "thread panicked.", "panicked at "),
        pattern=r"The application panicked \(crashed\)\.(?:\r?\n[^\n]{1,500}+){0,2}"
        r"|[\u00d7x] Main thread panicked\.(?:\r?\n[^\n]{1,500}+){0,2}"
        r"|\bpanicked at (?:'[^\n]{0,500}', )?[^\s:]{1,300}\.rs:\d{1,9}+:\d{1,9}+(?::\r?\n[^\n])?",
        cause="a Rust panic.",
        fix='set env = {{ RUST_BACKTRACE = "1" }} in the case to see how it got there.',
    ),
    Signature(
        name="human-panic",
        needles=(" had a problem and crashed",),
        pattern=r" had a problem and crashed\. To help ",
        cause="a Rust panic, which human-panic words for users.",
        fix='set env = {{ RUST_BACKTRACE = "1" }} in the case to see the panic itself.',
    ),
    Signature(
        name="swift-trap",
        needles=(".swift", "*** Program crashed: ", "libswiftCore"),
        pattern=r"\.swift:\d{1,9}+: (?:Fatal error|Precondition failed|Assertion failed)(?::|\r?$)"
        r"|\*\*\* Program crashed: \S",
        line=r"(?:[Ff]atal error|Precondition failed): [^\n]{0,500}file [^\n]{1,300}\.swift, line \d"
        r"|\d{1,3}+ {1,8}+libswiftCore\.(?:so|dylib) {1,60}+0x",
        cause="a Swift trap, such as a nil that was unwrapped or a resource bundle that was not shipped.",
        fix='set env = {{ SWIFT_BACKTRACE = "enable=yes" }} in the case to see how it got there.',
    ),
    Signature(
        name="zig-panic",
        needles=("panic: ", "panic(", " at address 0x", "Bun has crashed"),
        pattern=r"\bthread \d{1,20}+ panic: \S|oh no: Bun has crashed",
        line=r"panic\((?:main thread|thread \d{1,20}+)\): "
        r"|(?:Segmentation fault|Illegal instruction|Bus error|Arithmetic exception) at address 0x",
        cause="a panic or a fault in Zig code.",
        fix="run this case on a Debug build to see where.",
    ),
    Signature(
        name="zig-trace",
        needles=(".zig:",),
        pattern=r"\.zig:\d{1,9}+:\d{1,9}+: 0x[0-9a-f]{1,16}+ in \S",
        message_above=r"\b(?:panic|error): ",
        cause="a Zig panic, or an error that `main` does not handle.",
        fix=_FIX,
    ),
    Signature(
        name="ruby-uncaught",
        needles=(":in '", ":in `", ": [BUG] "),
        pattern=r"(?<=\S):\d{1,9}+:in [`'][^'\n]{1,200}+': [^\n]{0,900} \([A-Z][\w:]{1,200}+\)\r?$"
        r"|(?<=\S):\d{1,9}+: \[BUG\] (?:Segmentation fault|Bus Error|Illegal instruction|Aborted)",
        cause="a Ruby exception that the program does not handle, or a fault in an extension.",
        fix=_FIX,
    ),
    Signature(
        name="ruby-trace",
        needles=(":in '", ":in `"),
        line=r"[ \t]{0,16}+(?:\d{1,4}+: )?from [^\n]{1,500}?:\d{1,9}+:in [`'][^'\n]{1,200}+'\r?$",
        message_above=r"^.{1,500}?:in [`'][^'\n]{1,200}+': ",
        cause=_UNCAUGHT,
        fix=_FIX,
    ),
    Signature(
        name="dart-trace",
        needles=("#0      ",),
        line=r"#0 {6}\S[^\n]{0,300}? \((?:dart:|package:|file:)[^\n]{1,500}\)\r?$",
        message_above=r"Unhandled exception:",
        cause=_UNCAUGHT,
        fix=_FIX,
    ),
    Signature(
        name="haskell-trace",
        needles=(", called at ",),
        pattern=r"  (?:error|undefined), called at \S{1,500}\.l?hs:\d{1,9}+:\d{1,9}+ in \S",
        message_above=r"^.{1,500}\n.{0,100}CallStack \(from HasCallStack\)",
        cause="a call of `error` or of a partial function in Haskell.",
        fix=_FIX,
    ),
    Signature(
        name="lua-trace",
        needles=("stack traceback:",),
        line=r"stack traceback:\r?\n[^\n]{0,100}\t[^\n]{1,500}: in ",
        message_above=r"^.{1,500}\n\Z",
        cause=_UNCAUGHT,
        fix=_FIX,
    ),
    Signature(
        name="uncaught",
        needles=(
            "Fatal error: ",
            "nhandled exception: ",
            "Uncaught Kotlin",
            "core.exception.",
            "rash dump is",
        ),
        line=r"Fatal error: exception [A-Z]"  # OCaml
        r"|Error: unhandled exception: [^\n]{0,900} \[[A-Z]\w{1,60}+\]\r?$"  # Nim
        r"|Unhandled exception: [^\n]{0,900} \([A-Z][\w:]{1,200}+\)\r?$"  # Crystal
        r"|Uncaught Kotlin exception: "
        r"|core\.exception\.\w{1,60}+@\S{1,300}\.d\(\d"  # D
        r"|(?:PHP )?Fatal error: {1,2}Uncaught [A-Z]"
        r"|Crash dump is being written to: ",  # Erlang
        cause=_UNCAUGHT,
        fix=_FIX,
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
        line=r"   at \w{1,200}+\.[\w.`<>+|$,\[\]]{1,500}+\([^)\n]{0,900}+\)"
        r"(?: in [^\n]{1,500}:line \d{1,9}+| \+ 0x[0-9a-f]{1,16}+)?\r?$",
        message_above=r"Process terminated|(?<![\w.])[\w.]{1,300}Exception(?::| \(|\r?$)",
        cause=_UNCAUGHT,
        fix=_READ_IT + "something out: mend the trimming warnings of `dotnet publish`.",
    ),
    Signature(
        name="node-trace",
        needles=("    at ",),
        line=r" {4,8}+at (?:[^(\n]{1,300}+\((?:node:|file:|internal/|/|[A-Z]:[\\/])|node:|file:///)"
        r"[^\n]{1,500}?:\d{1,9}+:\d{1,9}+\)?(?: \{)?\r?$",
        message_above=r"\b\w{0,60}Error(?: \[\w{1,60}\])?(?::|\r?$)|^error: ",
        cause=_UNCAUGHT,
        fix=_FIX,
    ),
    Signature(
        name="sanitizer",
        needles=("Sanitizer: ",),
        pattern=r"(?:==\d{1,10}==\s?ERROR|\bWARNING|\bSUMMARY): [A-Z][A-Za-z]{1,30}Sanitizer: ",
        cause="a sanitizer found a memory or threading error. It also shows that this is a debug build.",
        fix="mend the error, and release a build without -fsanitize.",
    ),
    Signature(
        name="heap-corruption",
        needles=("*** ", "(): ", "double free or corruption", "corrupted "),
        pattern=r"\*\*\* (?:stack smashing|buffer overflow) detected \*\*\*"
        r"|malloc: \*\*\* error for object 0x",
        line=r"(?:free|malloc|realloc|munmap_chunk)\(\): (?:invalid|double free|corrupted|unaligned|memory)"
        r"|double free or corruption \(|corrupted (?:size vs\. prev_size|double-linked list)",
        cause="the C library found the program's memory corrupted, and stopped it.",
        fix="run this case on a build with -fsanitize=address.",
    ),
    Signature(
        name="abort",
        needles=("terminate called ", "libc++abi", ": Assertion `", "Assertion failed: "),
        pattern=r": Assertion `[^\n]{1,500}' failed\.\r?$",
        line=r"terminate called (?:after throwing|without an active)[^\n]{0,300}+"
        r"(?:\n[^\n]{0,100}  what\(\))?"
        r"|libc\+\+abi(?:\.dylib)?: terminating"
        r"|Assertion failed: [^\n]{1,900}(?:, line \d{1,9}+\.?|: \d{1,9}+\))\r?$",
        cause="a failed assertion, or a C++ exception that the program does not handle.",
        fix="run this case in a debugger to see where.",
    ),
    Signature(
        name="signal-handler",  # of LLVM, GCC, Fortran, Abseil and V8
        needles=(
            "Stack dump:",
            "internal compiler error: ",
            "Program received signal",
            " received at time=",
            "Native stack trace",
            "# Fatal error in",
        ),
        pattern=rf": internal compiler error: (?:{_FAULT}|Aborted|in \w)",
        line=r"Stack dump:\r?\n[^\n]{0,100}0\.\t"
        rf"|Program received signal {_SIGNAL}: |\*\*\* {_SIGNAL} received at time="
        r"|-{5} Native stack trace -{5}|# Fatal error in [^\n]{0,300}, line \d",
        cause="the program caught a fault of its own, and stopped.",
        fix="run this case in a debugger to see where.",
    ),
    Signature(
        name="child-died",
        needles=(
            "Segmentation fault",
            "Bus error",
            "Illegal instruction",
            "Floating point exception",
            "Trace/",
            "Abort",
            "signal: ",
            "uncaught target signal",
            "Signals.",
        ),
        # As sh, bash, make and qemu say it, then the libraries of Go, Rust and Python.
        pattern=rf"^{_FAULT}(?:: \d{{1,2}}+)?\r?$|\b(?:{_FAULT}|Aborted) {{1,30}}+\(core dumped\)"
        rf"|: line \d{{1,9}}+: {{1,8}}+\d{{1,10}}+ (?:{_FAULT}|Aborted|Abort trap)"
        rf"|\bmake(?:\[\d{{1,3}}+\])?: \*\*\* \[[^\n]{{1,300}}\] {_FAULT}"
        r"|\bqemu: uncaught target signal (?:4|5|6|7|8|11) \("
        r"|\bsignal: (?:segmentation fault|bus error|illegal instruction)(?: \(core dumped\))?\r?$"
        rf"|\bsignal: \d{{1,2}}+(?: \(|, ){_SIGNAL}\b|\bdied with <Signals\.{_SIGNAL}: ",
        line=r"Segmentation fault(?:: 11)?\r?$|Abort trap: 6\r?$",
        cause="a program that it started died of a signal.",
        fix="run that program by itself to see why. Have the launcher pass the failure on.",
    ),
)
