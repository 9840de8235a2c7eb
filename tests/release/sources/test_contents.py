"""A package holds what its metadata names, and what its last release held."""

import io
import zipfile

import pytest

from testkit.command import smoke
from tests.release.sources.helpers import write
from tests.release.sources.packages import (
    addon,
    needing_dll,
    program,
    serve_npm,
    tar_gz,
    tarball,
    wheel,
)
from tests.release.sources.test_inspection import LINUX, X64, expect, judged, needs_npm

INFO = "tool-1.0.dist-info"
MODULE = "tool/_fast.cpython-312-x86_64-linux-gnu.so"


def command(target, files=None):
    return wheel(LINUX, program(), {f"{INFO}/entry_points.txt": target, **(files or {})})


def edited(wheels, changes):
    """None takes a member out."""
    ((name, data),) = wheels.items()
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed, "w") as new:
        for member in old.infolist():
            if (content := changes.get(member.filename, old.read(member))) is not None:
                new.writestr(member, content)
    return {name: packed.getvalue()}


def needs_python(required):
    metadata = f"Name: tool\nVersion: 1.0\nRequires-Python: {required}\n".encode()
    return edited(wheel(LINUX, None, {MODULE: addon()}), {f"{INFO}/METADATA": metadata})


def package(files=None, version="1.0.0", **fields):
    return tarball("t", {"t": program(), **(files or {})}, version, **X64, **fields)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (lambda: edited(wheel(LINUX, program()), {f"{INFO}/METADATA": None}), "no .dist-info folder with"),
        (lambda: edited(wheel(LINUX, program()), {f"{INFO}/WHEEL": b""}), "no .dist-info folder with"),
        (lambda: edited(wheel(LINUX, program()), {f"{INFO}/RECORD": None}), "RECORD"),
        (
            lambda: edited(wheel(LINUX, program()), {f"{INFO}/METADATA": b"Name: tool\nVersion: 0.9\n"}),
            "says tool 0.9",
        ),
        (lambda: wheel(LINUX, program(), {"old-0.1.dist-info/RECORD": b"x"}), ".dist-info"),
        (lambda: command(b"[console_scripts]\nt = tool.main:run", {"tool/x": b""}), "module tool.main"),
        (lambda: command(b"[gui_scripts]\nt = tool.main:run", {"tool/__init__.py": b""}), "module tool.main"),
        (lambda: command(b"[console_scripts]\nt = tool", {"tool.py": b""}), "names no function"),
        (lambda: command(b"t = tool:run"), "malformed"),
        (lambda: wheel(LINUX, None, {MODULE: addon()}, python="cp313-cp313"), "cannot import tool/_fast"),
        (lambda: wheel(LINUX, None, {MODULE: addon()}, python="cp312-cp312t"), "cannot import"),
        (lambda: wheel(LINUX, None, {MODULE: addon()}, python="cp312-abi3"), "cannot import"),
        (lambda: wheel(LINUX, None, {MODULE: addon()}), "py3-none"),
        (
            lambda: wheel(LINUX, None, {MODULE.replace("x86_64", "aarch64"): addon()}, python="cp312-cp312"),
            "cannot import",
        ),
        (
            lambda: wheel("win_amd64", None, {"t.pyd": needing_dll("python311.dll")}, python="cp311-abi3"),
            "t.pyd, which needs python311.dll",
        ),
        (lambda: package(main="lib/api.js"), "`main` names lib/api.js"),
        (lambda: package(main="lib/api.js", scripts={"postinstall": "echo"}), "`main` names"),
        (lambda: package({"a.js": b""}, exports={".": "./a.js", "./b": {"import": "./b.mjs"}}), "./b.mjs"),
        (lambda: package(exports={"./*": "./dist/*.js"}), "./dist/*.js"),
        (lambda: package(scripts={"preinstall": "echo", "install": 'node --no-warnings "./i.js"'}), "./i.js"),
        (lambda: package(scripts={"install": "npm run a", "a": "sh get.sh"}), "get.sh, which it lacks"),
        (lambda: package(scripts={"install": "npm run setup"}), "run setup, which is no script"),
        (lambda: package(scripts={"install": "patch-package --dir $PWD"}), "runs patch-package"),
        (lambda: package(bin="cli.js", scripts={"postinstall": "echo thanks"}), "is to be cli.js"),
        (lambda: edited(wheel(LINUX, program()), {f"{INFO}/WHEEL": b"Wheel-Version: 2.0"}), "Wheel-Version"),
        (lambda: wheel(LINUX, None, {"_c.cpython-312-darwin.so": addon()}, python="cp312-cp312"), "darwin"),
        (
            lambda: wheel("win_amd64", None, {"t.pyd": needing_dll("python3.dll")}, python="cp314-cp314t"),
            "cannot import t.pyd",
        ),
        (lambda: needs_python(">=3.10,<4"), "cannot import"),
        (lambda: package(exports="./a"), "`exports` names ./a"),
        (
            lambda: package(scripts={"postinstall": "patch-package"}),
            "runs patch-package, which no dependency",
        ),
        (lambda: package(scripts={"install": "echo a && A=1 npm run b", "b": "husky install"}), "runs husky"),
        (lambda: package(scripts={"postinstall": "node scripts/get.js"}), "scripts/get.js, which it lacks"),
    ],
)
def test_a_package_that_is_not_whole(files, said):
    expect(judged(files()), f"fail … {said}")


@pytest.mark.parametrize(
    "files",
    [
        lambda: command(b"[console_scripts]\r\n  t = tool.main:run [x]\r\n", {"tool/main/__init__.py": b""}),
        lambda: command(b"[console_scripts]\nt=tool:run", {"tool-1.0.data/purelib/tool.py": b""}),
        lambda: edited(
            command(b"[console_scripts]\nt = core.cli:run"),
            {f"{INFO}/METADATA": b"Name: Tool\nVersion: 1.0.0\nRequires-Dist: core>=1\n"},
        ),
        lambda: wheel(LINUX, None, {MODULE: addon()}, python="cp312-cp312"),
        lambda: wheel(LINUX, None, {"tool/_fast.abi3.so": addon()}, python="cp39-abi3"),
        lambda: wheel(LINUX, None, {MODULE: addon(), "tool/_fast.py": b""}),
        lambda: wheel(LINUX, None, {MODULE: addon(), MODULE.replace("312", "313"): addon()}),
        lambda: wheel("win_amd64", None, {"t.pyd": needing_dll("python3.dll")}, python="cp311-abi3"),
        lambda: needs_python("==3.12.*"),
        lambda: package({"a.js": b"write('b.js')"}, scripts={"install": "node a.js && node b.js"}),
        lambda: package(main="index.js"),
        lambda: package({"lib/index.js": b""}, main="./lib/"),
        lambda: package(
            {"a.js": b""}, exports={"types": "./a.d.ts", "source": "./a.ts", "default": "./a.js"}
        ),
        lambda: package({"d/a.js": b""}, exports={"./*": "./d/*.js", "./private": None, "./": "./"}),
        lambda: package(main="build/Release/t.node", scripts={"install": "node-gyp rebuild"}),
        lambda: package(scripts={"postinstall": "husky install || true"}),
        lambda: package({"i.js": b""}, scripts={"postinstall": "node i && node -e 'a && b'"}),
        lambda: package(scripts={"install": "node-pre-gyp"}, dependencies={"@mapbox/node-pre-gyp": "1"}),
    ],
)
def test_a_package_that_is_whole(files):
    expect(judged(files()))


def test_a_launcher_and_a_wheel_with_no_native_file_must_be_whole_too():
    launcher = tarball("tool", main="api.js", optionalDependencies={"t": "1.0.0"})
    expect(judged(launcher | package()), "fail - package: tool-1.0.0.tgz … api.js")
    write("pure", wheel("any", None, {f"{INFO}/entry_points.txt": b"[console_scripts]\nt = tool:run"}))
    smoke("inspect", "pure").expect(1, "starts the module tool")


@needs_npm
def test_npm_says_which_commands_the_dependencies_bring(registries):
    serve_npm(registries, "deep", {"f.js": b""}, bin={"fetch-it": "f.js"})
    serve_npm(registries, "helper", dependencies={"deep": "1"})
    needs = {"dependencies": {"helper": "^1"}}
    expect(judged(package(scripts={"install": "fetch-it"}, **needs)))
    expect(judged(package(scripts={"install": "build-it"}, **needs)), "fail … runs build-it")
    unpublished = package(scripts={"install": "x"}, dependencies={"other": "1"})
    expect(judged(unpublished), "warn … on no registry")
    registries.is_down = True
    result = judged(unpublished)
    assert (result.exit_code, "could not list" in str(result.artifacts)) == (3, True)


def test_a_wheel_that_was_renamed_is_not_called_whole():
    (data,) = wheel(LINUX, program()).values()
    (file,) = judged({"tool.whl": data}).artifacts
    assert [check.verdict for check in file.checks if check.check == "package"] == ["skipped"]


def wheel_losing(lost, kept):
    files = {"tool/__init__.py": b""} | kept
    old = wheel(LINUX, program(), files | dict.fromkeys(lost, b""))
    return judged(
        wheel(LINUX, program(), {name: files[name] for name in files if name not in lost}, "1.1"), old
    )


@pytest.mark.parametrize(
    ("lost", "code", "verdict"),
    [
        ("tool/__main__.py", "", "warn"),
        ("tool/rules.py", "from . import rules", "fail"),
        ("tool/rules.py", "def f():\n    import tool.rules", "fail"),
        ("tool/rules/__init__.py", "from .rules import ALL", "fail"),
        ("tool/__init__.py", "from tool import VERSION", "fail"),
        ("tool/rules.py", "try:\n    from . import rules\nexcept ImportError:\n    pass", "warn"),
        ("tool/rules.py", "sys.meta_path.append(Finder())\nfrom . import rules", "warn"),
        ("tool/rules.py", "import rules  # another package", "warn"),
        ("tool/data/rules.json", "RULES = Path(__file__).parent / 'data' / 'rules.json'", "fail"),
        ("tool/data/rules.json", "DEFAULT = 'rules.json'", "warn"),
    ],
)
def test_a_wheel_that_lost_a_file(lost, code, verdict):
    expect(wheel_losing([lost], {"tool/cli.py": code.encode()}), f"{verdict} linux-x64 files … {lost}")


@pytest.mark.parametrize(
    ("lost", "code", "verdict"),
    [
        ("lib/a.js", "const a = require('./lib/a')", "fail"),
        ("lib/chunk-B3x_9aQz.js", 'import{a}from"./lib/chunk-B3x_9aQz.js"', "fail"),
        ("schema.json", "read(path.join(__dirname, 'schema.json'))", "fail"),
        ("lib/a.js", "try {\n  require('./lib/a')\n} catch {}", "warn"),
        ("lib/a.js", "// require('./lib/a')", "warn"),
    ],
)
def test_an_npm_package_that_lost_a_file(lost, code, verdict):
    kept = {"cli.js": code.encode()}
    expect(judged(package(kept, "1.1.0"), package(kept | {lost: b""})), f"{verdict} linux-x64 files … {lost}")


def test_a_chunk_that_was_never_packed_fails():
    old = package({"i.js": b"require('./c-AB12CD34.js')", "c-AB12CD34.js": b""})
    expect(judged(package({"i.js": b"require('./c-EF56GH78.js')"}, "1.1.0"), old), "fail … which i.js needs")


def test_a_lost_extension_module_with_a_hash_in_its_name_warns():
    old = wheel(LINUX, program(), {"0f3c9a1e77__mypyc.abi3.so": addon()})
    expect(judged(wheel(LINUX, program(), version="1.1"), old), "warn … 0f3c9a1e77__mypyc")


def test_a_lost_library_is_not_left_to_a_dependency():
    files = {"t/x.pyd": needing_dll("torch.dll")}
    old = wheel("win_amd64", None, files | {"t/torch.dll": needing_dll("kernel32.dll")}, requires=["torch"])
    result = judged(wheel("win_amd64", None, files, "1.1", requires=["torch"]), old)
    assert (result.exit_code, "t/torch.dll, which t/x.pyd needs" in str(result.artifacts)) == (1, True)


def test_an_archive_that_lost_a_file():
    def archive(version, *names):
        files = {f"t-{version}/{name}": b"" for name in names} | {f"t-{version}/t": program()}
        return {f"t-{version}-linux-x64.tar.gz": tar_gz(files)}

    expect(judged(archive("1.1"), archive("1.0", "t.bash", "t.1")), "warn linux-x64 files … held t.bash, and")


def test_hashed_names_documents_and_other_platforms_files_are_no_news():
    old = dict.fromkeys(
        ["README.md", "LICENSE-MIT", "docs/a.png", "d/index-BxYzAbCd.js", "d/0f3c9a1e.wasm"], b""
    )
    old |= {"d/parser-1.2.js": b"", "t-darwin-arm64": program("macos-arm64")}
    expect(judged(package({"d/index-Qw3rTyUi.js": b"", "d/parser-1.3.js": b""}, "1.1.0"), package(old)))
    before = wheel(LINUX, program(), {"tool/_fast.py": b""}, python="cp312-cp312")
    expect(judged(wheel(LINUX, program(), {MODULE: addon()}, "1.1", "cp312-cp312"), before, "linux-x64"))


def test_a_new_install_script_warns_on_a_launcher_too():
    def release(version, **fields):
        parts = {"optionalDependencies": {"t": version}}
        return tarball("tool", {"i.js": b""}, version, **parts, **fields) | package(version=version)

    result = judged(release("1.1.0", scripts={"postinstall": "node i.js"}), release("1.0.0"))
    expect(result, "warn - install-script … runs a script at postinstall, and ran none in 1.0.0")


@pytest.mark.registry
@pytest.mark.parametrize(
    ("target", "release", "against", "code", "said"),
    [
        ("pypi:lefthook", "2.1.1", "none", 1, "starts the module lefthook.main"),
        ("pypi:ruff", "0.0.266", "0.0.265", 0, "held ruff/__init__.py, ruff/__main__.py"),
        ("npm:rollup", "4.53.0", "none", 1, "runs patch-package, which no dependency provides"),
    ],
)
def test_published_releases(target, release, against, code, said):
    arguments = ["--release", release, "--against", against, "--platform", "linux-x64"]
    smoke("inspect", target, *arguments).expect(code, said)
