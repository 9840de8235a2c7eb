"""Published releases with a known defect, each beside one with the fix.

Each defect was confirmed on the published file without native-smoke. The rows and their samples were fixed
before the harness saw any of them. Keep the misses, and never fit a sample to its defect.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tool:
    """What a newcomer would give `explore`. One that needs a project or the network gets no arguments."""

    target: str
    args: str = ""
    files: dict[str, str] = field(default_factory=dict)
    entry: str | None = None
    version_flag: str = "--version"

    @property
    def package(self):
        return self.target.partition(":")[2]


@dataclass(frozen=True)
class Defect:
    tool: Tool
    broken: str
    fixed: str
    what: str
    report: str
    sign: str  # a pattern: a failure counts only if it says this
    platform: str = "linux-x64"  # where it shows

    @property
    def name(self):
        return f"{self.tool.package} {self.broken}"


SCRIPT = {"app.js": "function greet(name) {\n  debugger;\n  return 'Hello, ' + name;\n}\ngreet('you');\n"}
UNREACHABLE = {
    "app.js": "function greet(name) {\n  return 'Hello, ' + name;\n  alert('never');\n}\ngreet('you');\n"
}
MODULE = {"app.py": "import os\n\n\ndef greet(name):\n    return 'Hello, ' + name\n"}
PAGE = {"README.md": "# Notes\n\nSome text.\n## Usage\n\nRun it on a folder.\n"}
MANIFEST = {
    "package.json": '{\n  "name": "app",\n  "version": "1.0.0",\n  "dependencies": {"ms": "2.1.3"},\n'
    '  "devDependencies": {"ms": "2.1.2"}\n}\n'
}
WORKFLOW = {
    ".github/workflows/ci.yml": "on: issues\njobs:\n  greet:\n    runs-on: ubuntu-latest\n    steps:\n"
    '      - run: echo "${{ github.event.issue.title }}"\n'
}

BIOME = Tool("npm:@biomejs/biome", "lint app.js", SCRIPT)
CLOSURE = Tool("npm:google-closure-compiler", "--error_format=JSON --js app.js", UNREACHABLE)
DPRINT = Tool("npm:dprint")
ESBUILD = Tool("npm:esbuild", "app.js --minify", SCRIPT)
LEFTHOOK = Tool("npm:@evilmartians/lefthook", version_flag="version")
MATURIN = Tool("pypi:maturin")
MCP_COMPRESSOR = Tool("pypi:mcp-compressor")
OXLINT = Tool("npm:oxlint", "--format json .", SCRIPT, entry="oxlint")
PYSCN = Tool("pypi:pyscn", "check .", MODULE, entry="pyscn")
RUFF = Tool("pypi:ruff", "--format json .", MODULE)
RUFF_AS_TEXT = Tool("pypi:ruff", "check .", MODULE)  # the flag for JSON was renamed before the fix
RUMDL = Tool("pypi:rumdl", "check --output-format json .", PAGE)
SYNCPACK = Tool("npm:syncpack", "lint", MANIFEST)
TURBO = Tool("npm:turbo")
ZIZMOR = Tool("pypi:zizmor", "--offline --format json .", WORKFLOW)

# fmt: off
# Searched out last, after the checks were designed.
FRESH = []

# Known while the checks were designed, so they flatter the harness.
KNOWN = [
    Defect(MATURIN, "1.10.0", "1.10.1", "the macOS file needs Homebrew's liblzma",
           "PyO3/maturin#2844", "/opt/homebrew", "macos-arm64"),
    Defect(DPRINT, "0.50.0", "0.55.2", "glibc 2.29 became 2.34",
           "dprint/dprint#796", r"glibc 2\.34"),
    Defect(TURBO, "1.5.6", "1.5.5", "no longer static, so it cannot start on Alpine",
           "vercel/turborepo#2223", "static"),
    Defect(LEFTHOOK, "1.10.8", "1.10.10", "the package holds no binaries",
           "evilmartians/lefthook#932", "no native|is gone|ENOENT"),
    Defect(MCP_COMPRESSOR, "0.19.7", "0.19.8", "`--version` prints 0.1.0",
           "atlassian-labs/mcp-compressor#197", r"0\.1\.0"),
    Defect(OXLINT, "1.4.0", "1.5.0", "`--version` and `--help` exit 1",
           "oxc-project/oxc#11982", "(?s)(version|help).*exit"),
    Defect(RUFF, "0.0.45", "0.0.46", "log lines come before the JSON report",
           "astral-sh/ruff#267", "No pyproject.toml found|text before the report"),
    Defect(SYNCPACK, "14.3.1", "15.0.0", "`--config FILE` panics",
           "JamieMason/syncpack#332", "Mismatch between definition"),
    Defect(RUMDL, "0.0.141", "0.0.143", "panics on a dash of three bytes before a link",
           "rvben/rumdl#87", "md034_no_bare_urls"),
    Defect(RUMDL, "0.2.41", "0.2.42", "panics on a wide character 4,096 bytes into an open tag",
           "rvben/rumdl#757", "element_parsers"),
    Defect(ZIZMOR, "0.9.0", "0.9.1", "gives up on an expression in `runs-on`",
           "zizmorcore/zizmor#283", "does not define a strategy"),
    Defect(ESBUILD, "0.14.44", "0.14.50", "a `--define` that names itself overflows the stack",
           "evanw/esbuild#2407", "stack exceeds|stack overflow"),
    Defect(ESBUILD, "0.24.1", "0.24.2", "refuses `--define:import.meta=x`",
           "vitejs/vite#19027", "Expected identifier"),
    Defect(PYSCN, "1.31.1", "1.33.0", "the `manylinux_2_17` wheel needs glibc 2.34",
           "ludo-technologies/pyscn#760", r"glibc 2\.34"),
    Defect(BIOME, "2.0.0-beta.2", "2.0.0-beta.3", "glibc 2.29 became 2.34",
           "biomejs/biome#5896", r"glibc 2\.34"),
    Defect(OXLINT, "1.27.0", "1.28.0", "`--version` prints `dev`",
           "oxc-project/oxc#15550", r"\bdev\b"),
    Defect(OXLINT, "0.9.2", "1.65.0", "panics when stdout is a closed pipe",
           "oxc-project/oxc#5452", "Broken ?[Pp]ipe"),
    Defect(RUFF, "0.0.254", "0.0.255", "panics on lines that end in CR alone",
           "astral-sh/ruff#3404", "(?s)cr-only.*panicked"),
    Defect(RUFF_AS_TEXT, "0.0.259", "0.16.3", "the arm64 file needs 4 KiB pages",
           "astral-sh/ruff#3791", "Unsupported system page size", "linux-arm64"),
    Defect(CLOSURE, "20250514.0.0", "20250519.0.0", "conformance rules lack metadata",
           "", "missing method|Requirement|Conformance"),
    Defect(CLOSURE, "20250518.0.0", "20250519.0.0", "the resources for ES5 are left out",
           "", "typedast"),
    Defect(CLOSURE, "20250519.0.0", "20260830.0.0", "needs glibc 2.34",
           "", r"glibc 2\.34"),
]
# fmt: on
