"""The 33 kinds of defect that reached users, each with a release that has it and one that does not."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from scoreboards.escapes import builds, setups
from scoreboards.escapes.releases import Closure, Served, as_tar, as_zip, closure_case
from scoreboards.escapes.setups import SetUp, second_case


def c(fault=None, platform="linux-x64"):
    return Served(partial(builds.c, fault, platform), platform)


def go(fault="", **options):
    return Served(partial(builds.go, fault, **options))


def archive(content):
    return Served(content, asset="tool.tar.gz")


def bundle(fault=""):
    return archive(lambda: as_tar({"tool": builds.go(fault), "bundled/libc.so.6": builds.old_library()}))


@dataclass(frozen=True)
class Kind:
    number: int
    name: str
    example: str  # a public report of it
    defect: str  # what the broken release does
    broken: Served | Closure
    healthy: Served | Closure
    sign: str  # a red run counts only if it says this
    setup: SetUp | None = None
    imitated: bool = False  # the build only prints the message

    @property
    def origin(self) -> Literal["real", "planted", "imitated"]:
        return "imitated" if self.imitated else "real" if isinstance(self.broken, Closure) else "planted"


GOOD, NEWEST = "20250519.0.0", "20260830.0.0"
LATIN_1_MANIFEST = b'<?xml version="1.0" encoding="ISO-8859-1"?>\n<name>Caf\xe9</name>\n'
TAR = archive(lambda: as_tar({"tool": builds.c()}))

# fmt: off
KINDS = [
    Kind(1, "Hollow JSON", "quarkusio/quarkus#1781", "prints `{}` for each finding",
         c("hollow-findings"), c(), "empty object"),
    Kind(2, "The serialiser crashes", "seqeralabs/tower-cli#504", "a field's type has no encoder",
         go("no-serialiser"), go(), "json: unsupported type"),
    Kind(3, "Output cut at 64 KiB", "shaharia-lab/slackcli#73", "writes once to a non-blocking pipe",
         c("cut-at-64k"), c(), "large-report"),
    Kind(4, "Log lines on stdout", "clj-kondo/clj-kondo#285", "logs on its first run in a home",
         c("log-on-stdout"), c(), "text before the report"),
    Kind(5, "A crash exits with the findings code", "DocsWatcher before 0.3.0", "dies with exit 1",
         c("crash-exits-1"), c(), "stdout is empty"),
    Kind(6, "Another reflection crash", "google/google-java-format#1329", "Closure Compiler 20250514",
         Closure("20250514.0.0"), Closure(GOOD), 'missing method "valueOf"',
         setups.case("with a conformance rule", closure_case("conformance"))),
    Kind(7, "An array type not registered", "DocsWatcher v0.2.1", "cannot encode a list of places",
         go("unregistered-array"), go(), "type not registered"),
    Kind(8, "A resource left out", "palantir/palantir-java-format#1238", "Closure Compiler 20250518",
         Closure("20250518.0.0"), Closure(GOOD), "Missing precompiled",
         setups.case("that lowers classes", closure_case("transpile-classes"))),
    Kind(9, "A charset left out", "bmarwell/jfmt#190", "has no decoder for ISO-8859-1",
         go("no-charsets"), go(), "ISO-8859-1",
         setups.case("with such a file", second_case(files={"pom.xml": LATIN_1_MANIFEST}))),
    Kind(10, "Time zone data left out", "merschformann/gotz#8", "built without `timetzdata`",
         go(time_zones=False), go(), "unknown time zone",
         setups.container("and a case with a zone", "glibc", files=second_case("--zone", "Europe/Berlin"))),
    Kind(11, "HTTPS left out", "Apicurio/apicurio-registry#8958", "registers only HTTP",
         go("no-https"), go(), "no handler for https",
         SetUp("a case that downloads", cases=setups.https_case)),
    Kind(12, "A feature compiled out", "sqls-server/sqls#38", "built with `CGO_ENABLED=0`",
         go(cgo=False), go(), "not in this build",
         setups.case("that uses the feature", second_case("--glob", "*.py"))),
    Kind(13, "Needs a newer processor", "seqeralabs/wave-cli#28", "Closure Compiler 20250514",
         Closure("20250514.0.0"), Closure(NEWEST), "built for a newer processor",
         setups.processor("x86-64-v2")),
    Kind(14, "Needs 4 KiB pages", "apple/pkl#874", "Closure Compiler 20250519 for arm64",
         Closure(GOOD, "linux-arm64"), Closure(NEWEST, "linux-arm64"), "built for a smaller page size"),
    Kind(15, "glibc floor raised", "VirtusLab/scala-cli#3747", "Closure Compiler 20250519",
         Closure(GOOD), Closure(NEWEST), "built on a newer glibc",
         setups.container("with glibc 2.28", "glibc-2.28")),
    Kind(16, "No longer static", "gruntwork-io/terragrunt#5092", "linked against glibc",
         c(), Served(partial(builds.c, None, "linux-x64-musl")), "linked dynamically",
         setups.promise("static = true")),
    Kind(17, "A library that users lack", "c3lang/c3c#2908", "Closure Compiler 20260830 for Windows",
         Closure(NEWEST, "windows-x64"), c(platform="windows-x64"), "VCRUNTIME140.dll",
         setups.promise("libraries = []")),
    Kind(18, "macOS signature invalid", "nicknisi/fleet#85", "patched after it was signed",
         Served(builds.patched_after_signing, "macos-arm64"), c(platform="macos-arm64"), "will kill"),
    Kind(19, "Minimum macOS raised", "near/nearcore#2784", "Closure Compiler 20260830 for macOS",
         Closure(NEWEST, "macos-arm64"), Closure(GOOD, "macos-arm64"), "needs macOS 26.0",
         setups.promise('min_macos = "14.0"')),
    Kind(20, "Non-ASCII paths", "VirtusLab/scala-cli#591", "reads file names as Latin-1",
         go("latin-1-paths"), go(), "not in the fixture"),
    Kind(21, "noexec temp folder", "mitmproxy/mitmproxy#8211", "maps code from the temp folder",
         c("executes-from-tmp"), c(), "mounted noexec",
         setups.container("with `noexec_tmp`", "glibc", "noexec_tmp = true")),
    Kind(22, "No home", "babashka/babashka#1918", "reads through a null `HOME`",
         c("needs-home"), c(), "SIGSEGV"),
    Kind(23, "The builder's home baked in", "wanaku-ai/wanaku#1265", "keeps its cache there",
         go("builders-home"), go(), "permission denied",
         setups.container("with another `user`", "glibc", "user = 4711")),
    Kind(24, "Libraries leak into children", "toniantunovi/lucidshark#132", "its `find` cannot start",
         bundle("leaks-libraries"), bundle(), "exited 0"),
    Kind(25, "Wrong architecture", "enix/x509-certificate-exporter#29", "arm64 under the x64 name",
         Served(partial(builds.c, None, "linux-arm64")), c(), "is ELF for arm64"),
    Kind(26, "An asset missing", "convco/convco#144", "uploaded under another name",
         Served(builds.c, uploaded_as="tool-old"), c(), "has no asset"),
    Kind(27, "Checksum file stale", "espanso/espanso#2385", "lists an earlier build",
         Served(builds.c, listed_content=partial(builds.c, "wrong-version")), c(), "checksum:"),
    Kind(28, "Exec bit lost", "oxipng/oxipng#575", "stored with mode 644",
         archive(lambda: as_tar({"tool": builds.c()}, 0o644)), TAR, "without its exec bit"),
    Kind(29, "Archive format wrong", "dfinity/ic-wasm#44", "a zip named `.tar.gz`",
         archive(lambda: as_zip({"tool": builds.c()})), TAR, "the file is zip data"),
    Kind(30, "Wrong version string", "DocsWatcher v0.1.1", "says 0.1.0",
         c("wrong-version"), c(), "does not say that it is 0.3.1"),
    Kind(31, "Not the real program", "commercetools/rmf-codegen#210", "starts a file of the build machine",
         Served(builds.launcher), c(), "no runtime", setups.container("with only glibc", "glibc")),
    Kind(32, "Much larger", "hashicorp/packer#12392", "carries 8 MiB more",
         c("large"), c(), "larger than the baseline", setups.baseline("size")),
    Kind(33, "Much slower", "knowsys/nemo#263", "takes 400 ms more",
         c("slow"), c(), "slower than the baseline", setups.baseline("time")),
]
# fmt: on
