import pytest

from harness.history.canary import move_pin, try_release
from harness.progress import SILENT
from harness.suite.load import load_suite
from harness.suite.selection import Options
from specimen.build import build
from testkit.command import smoke
from testkit.suites import ONE_PLACE, write_files
from tests.release.sources.helpers import member, zip_of

TOML = ONE_PLACE["smoke.toml"].replace('"dist"', '"releases/{tag}"').replace('1"\n', '1"  # the pin\n', 1)


class Canary:
    def __init__(self, root):
        self.root, self.history = root / "suite", root / "history"
        write_files(self.root, {**ONE_PLACE, "smoke.toml": TOML})
        self.publish("v0.3.1")

    def publish(self, tag="v0.4.0", fault=None, padding=b""):
        write_files(self.root, {f"releases/{tag}/tool": build(fault).read_bytes() + padding})

    def command(self, name="canary"):
        return smoke(name, self.root, "--history", self.history)

    def fly(self, tag="v0.4.0", **options):
        """The verdict, and whether the pin is now at the tag."""
        result = try_release(load_suite(self.root), tag, self.history, Options(**options), SILENT)
        return result.verdict, load_suite(self.root).table.release.tag == tag

    def moves(self, times, **options):
        return [self.fly(**options)[1] for _ in range(times)]


@pytest.fixture
def canary(tmp_path):
    return Canary(tmp_path)


def test_the_pin_moves_only_after_the_second_green(canary):
    canary.command("baseline").expect(0)
    canary.publish("v0.5.0-rc.1")
    canary.command().expect(0, "no release is newer")
    canary.publish("v0.9.0")
    canary.publish("v0.10.0")
    canary.command().expect(0, "green 1 of 2", "compared with the baseline")
    assert (canary.root / "smoke.toml").read_text() == TOML
    canary.command().expect(0, "moved the pin from v0.3.1 to v0.10.0")
    assert (canary.root / "smoke.toml").read_text() == TOML.replace("v0.3.1", "v0.10.0")


def test_red_resets_the_count(canary):
    canary.publish()
    assert canary.moves(1) == [False]
    write_files(canary.root, {"one/case.toml": "exit_code = 7"})
    assert canary.fly() == ("fail", False)
    write_files(canary.root, {"one/case.toml": ONE_PLACE["one/case.toml"]})
    assert canary.moves(2) == [False, True]


def test_other_bytes_under_the_same_tag_start_again(canary):
    canary.publish()
    canary.fly()
    canary.publish(padding=b"\0")
    assert canary.moves(2) == [False, True]


def test_another_installed_package_beside_the_same_file_starts_again(canary):
    canary.publish()
    canary.fly()
    [stored] = canary.history.iterdir()
    stored.write_text(stored.read_text().replace('"installed": {}', '"installed": {"launcher.tgz": "0"}'))
    assert canary.moves(2) == [False, True]


def test_no_verdict_neither_counts_nor_resets(canary):
    canary.publish()
    canary.fly()
    write_files(canary.root, {"one/case.toml": 'releases = "<0.1"'})
    assert [canary.fly(), canary.fly()] == [("error", False)] * 2
    write_files(canary.root, {"one/case.toml": ONE_PLACE["one/case.toml"]})
    assert canary.moves(1) == [True]


def test_known_issues_alone_do_not_move_the_pin(canary):
    issue = '[known_issue]\nreason = "x"\ncheck = "crash"'
    write_files(canary.root, {"one/case.toml": ONE_PLACE["one/case.toml"] + issue})
    canary.publish(fault="segfault")
    for _ in range(2):
        canary.command().expect(3, "no case passed on v0.4.0", "the pin stays")


def test_a_partial_run_neither_counts_nor_moves(canary):
    canary.publish()
    assert canary.moves(2, cases=("one",)) + canary.moves(1) + canary.moves(1, cases=("one",)) == [False] * 4


def test_a_damaged_result_may_have_been_red(canary):
    canary.publish()
    canary.fly()
    canary.fly(cases=("one",))
    partial = max(canary.history.iterdir())
    partial.rename(partial.with_name(partial.name.replace(".run.", ".canary."))).write_text("{")
    assert canary.moves(2) == [False, True]


def test_the_pin_does_not_outrun_three_warnings(canary):
    write_files(canary.root, {"smoke.toml": TOML + '[history]\nfail_on = ["size"]\n'})
    canary.command("baseline").expect(0)
    canary.publish(padding=bytes(200_000))
    assert [canary.fly() for _ in range(3)] == [("warn", False), ("warn", False), ("fail", False)]


def test_a_red_canary_on_another_platform_holds_the_pin(canary):
    write_files(canary.root, {"smoke.toml": TOML + '[platforms.linux-armv7]\nasset = "absent"\n'})
    canary.publish()
    assert canary.fly(platform="linux-armv7") == ("fail", False)
    assert canary.moves(3) == [False] * 3


@pytest.mark.parametrize("source", ["releases/v0.3.1/tool", "releases/v0.3.1", "releases/v{major}.3.1"])
def test_a_source_that_ignores_the_tag_is_refused(canary, source):
    flags = ("--history", canary.history, "--release", "v0.4.0", "--from", canary.root / source)
    smoke("canary", canary.root, *flags).expect(2, "the same files for every release")


def test_a_version_in_the_files_name_ties_it_to_the_release(canary):
    toml = TOML.replace("releases/{tag}", "flat").replace('"tool"', '"tool-{version}"')
    write_files(canary.root, {"smoke.toml": toml, "flat/tool-0.4.0": build().read_bytes()})
    flags = ("--history", canary.history, "--release", "v0.4.0")
    smoke("canary", canary.root, *flags).expect(0, "green 1 of 2")


def test_a_release_that_lacks_another_platforms_file_is_not_pinned(canary):
    write_files(canary.root, {"smoke.toml": TOML + '[platforms.jvm]\nasset = "tool.jar"\n'})
    canary.publish()
    canary.fly()
    canary.command().expect(1, "the pin stays at v0.3.1", "has no asset tool.jar")
    jar = zip_of(member("META-INF/MANIFEST.MF", b"Main-Class: Main\n"), member("Main.class"))
    write_files(canary.root, {"releases/v0.4.0/tool.jar": jar})
    assert canary.moves(1) == [True]


def test_a_suite_without_a_pin_is_refused(canary):
    write_files(canary.root, {"smoke.toml": TOML.replace("v0.3.1", "latest")})
    canary.command().expect(2, "pins no version")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        '# é\n[run.env]\ntag = "v0"\n\n[release]\ntag   = "v1"  # why\nsource = "npm"\n',
        'release = { source = "npm", tag = "v1" }  # why\n',
        'release.source = "npm"\nrelease.tag = "v1"\nname = "x"',
    ],
)
def test_only_the_tag_changes(tmp_path, text, line_end, encoding):
    path, text = tmp_path / "smoke.toml", text.replace("\n", line_end)
    path.write_bytes(text.encode(encoding))
    move_pin(path, "v2")
    assert path.read_bytes() == text.replace("v1", "v2").encode(encoding)
