import pytest

from harness.release.sources import open_release
from harness.suite.model import Platform, ReleaseTable
from tests.release.binary.inspecting import inspect, verdicts

pytestmark = pytest.mark.registry

PACKAGES = {
    "linux-x64": "linux",
    "linux-arm64": "linux-arm64",
    "macos-arm64": "macos",
    "windows-x64": "windows",
}


def fetch(name, folder, tag="20260830.0.0"):
    binary = "package/compiler.exe" if name == "windows-x64" else "package/compiler"
    platform = Platform(name=name, asset=f"google-closure-compiler-{PACKAGES[name]}", binary=binary)
    return open_release(ReleaseTable(source="npm"), [platform], folder=folder, tag=tag).fetch(platform).binary


@pytest.mark.parametrize(
    ("name", "kept", "broken", "seen"),
    [
        ("linux-x64", {"static": True, "min_cpu": "x86-64"}, {"max_size": "40 MB"}, "46.2 MB"),
        ("linux-arm64", {"min_glibc": "2.34", "min_cpu": "armv8-a"}, {"min_glibc": "2.28"}, "glibc 2.34"),
        ("macos-arm64", {"min_macos": "26", "libraries": []}, {"min_macos": "15.0"}, "macOS 26.0"),
        ("windows-x64", {"libraries": ["vcruntime140.dll"]}, {"libraries": []}, "VCRUNTIME140.dll"),
    ],
)
def test_a_real_image_keeps_true_promises_and_breaks_a_false_one(tmp_path, name, kept, broken, seen):
    path = fetch(name, tmp_path)
    found = verdicts(path, name, **kept)
    assert set(found.values()) == {"pass"}
    assert set(kept) < set(found)
    check = inspect(path, name, **broken)[next(iter(broken))]
    assert check.verdict == "fail"
    assert seen in check.message


def test_an_image_built_for_the_default_processor_breaks_an_older_promise(tmp_path):
    path = fetch("linux-x64", tmp_path, "20250519.0.0")
    check = inspect(path, "linux-x64", min_cpu="x86-64-v2")["min_cpu"]
    assert check.verdict == "fail"
    assert "needs x86-64-v3" in check.message


def test_a_packed_file_verifies_no_promise(tmp_path):
    path = fetch("linux-x64", tmp_path, "20250514.0.0")
    found = verdicts(path, "linux-x64", static=True, min_glibc="2.40", libraries=[])
    assert found == {"format": "pass", "static": "error", "min_glibc": "error", "libraries": "error"}
