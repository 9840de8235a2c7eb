"""What an audit finds in a jar alone."""

import json
import os
import subprocess
from xml.etree import ElementTree

import pytest

from testkit.command import smoke, smoke_json
from testkit.java import jdk, library
from testkit.suites import write_files
from tests.graalvm.auditing import HOME, JACKSON, PROGRAMS, audit, contents_of, jar_of, missing, write_jar
from tests.support.manual import blocks

pytestmark = pytest.mark.registry

# The keys that GraalVM's schemas allow in an entry: reachability-metadata-schema 1.0.0, which is for JDK 23
# and 24, and 1.1.0. They allow no others. No package ships those schemas.
_MEMBERS = {
    f"all{scope}{kind}" for scope in ("Declared", "Public") for kind in ("Constructors", "Methods", "Fields")
}
_TYPE = {"type", "methods", "fields", "unsafeAllocated", *_MEMBERS}
KEYS = {
    23: {"reflection": _TYPE, "resources": {"glob", "module"}, "bundles": {"name", "locales"}},
    25: {"reflection": _TYPE, "resources": {"glob", "bundle", "module"}},
}


def assert_readable(folder, java):
    names = {path.name for path in folder.iterdir()} - {"native-image.properties"}
    if java not in KEYS:
        assert names <= {"reflect-config.json", "resource-config.json", "proxy-config.json"}
        if "resource-config.json" in names:
            assert json.loads((folder / "resource-config.json").read_text()).keys() == {
                "resources",
                "bundles",
            }
        return
    assert names <= {"reachability-metadata.json"}
    for name in names:
        for section, entries in json.loads((folder / name).read_text()).items():
            assert all(entry.keys() <= KEYS[java][section] for entry in entries)


def with_jackson(jar):
    return os.pathsep.join(map(str, [jar, *map(library, JACKSON)]))


def test_a_scanner_on_jackson_is_red_until_it_has_the_saved_entries(tmp_path):
    path = with_jackson(jar_of("watch", tmp_path))
    write_files(tmp_path, {"a.py": "dall-e-2\ndall-e-2\n", "old.json": '[{"path": "a.py", "line": 1}]'})
    command = [jdk() / "java", "-cp", path, "dev.watch.Cli", "a.py", "old.json"]
    (finding,) = json.loads(subprocess.check_output(command, cwd=tmp_path))["findings"]
    assert finding["evidence"] == [{"path": "a.py", "line": 2}]

    reports = ["--junit", "junit.xml", "--html", "report.html"]
    done = smoke_json("audit", path, "--save", "saved", *reports, cwd=tmp_path, env={"PATH": ""}).expect(1)
    assert missing(done) == {"Report": True, "Finding": True, "Evidence": True, "Evidence[]": False}
    assert "Cli.print -> Report.findings -> Finding" in (tmp_path / "report.html").read_text().replace(
        "&gt;", ">"
    )
    assert len(list(ElementTree.parse(tmp_path / "junit.xml").iter("failure"))) >= 1
    assert_readable(tmp_path / "saved", 25)
    smoke("audit", path, "--metadata", "saved", cwd=tmp_path).expect(0, "PASS", "nothing was found missing")


def test_the_manual_shows_a_real_finding(tmp_path):
    ((_, shown),) = blocks("docs/audit.md", "text")
    members = {"allDeclaredMethods": True, "allDeclaredConstructors": True}
    entries = [{"type": f"dev.watch.{name}"} | members for name in ("Report", "Evidence")]
    jar = jar_of("watch", tmp_path, {HOME + "reachability-metadata.json": {"reflection": entries}})
    audit(jar).expect(1, shown)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program(name, tmp_path):
    program, jar = PROGRAMS[name], jar_of(name, tmp_path)
    expected = dict.fromkeys(program.get("certain", []), True) | dict.fromkeys(
        program.get("possible", []), False
    )
    forms = [21, 23, 25] if name == "bundle" else [21, 25]  # 23 differs from 25 in nothing else
    for java in forms:
        saved = tmp_path / str(java)
        done = audit(jar, "--graalvm", java, "--save", saved)
        assert (missing(done), done.code) == (expected, int("certain" in program)), done
        assert_readable(saved, java)
        assert missing(audit(jar, "--graalvm", java, "--metadata", saved).expect(0)) == {}


def test_providers_are_missing_only_if_graalvm_is_told_to_leave_them(tmp_path):
    jar = jar_of(
        "service", tmp_path, {HOME + "native-image.properties": "Args = -H:-UseServiceLoaderFeature"}
    )
    assert missing(audit(jar).expect(0, "ServiceLoader")) == {"Plugin": False, "Zip": False}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({HOME + "native-image.properties": "Args = --features=dev.Registrar"}, "dev.Registrar may add"),
        ({"META-INF/MANIFEST.MF": "Main-Class: dev.charset.Main\n"}, "possible cause"),
    ],
    ids=["a feature", "unused code"],
)
def test_doubt_makes_a_warning(files, cause, tmp_path):
    jar = jar_of(
        "gson",
        tmp_path,
        contents_of("charset_that_is_built_in") | contents_of("charset") | contents_of("gson") | files,
    )
    assert missing(audit(jar, "--package", "dev").expect(0, cause))["Entry"] is False


def test_a_librarys_findings_are_only_counted(tmp_path):
    jar = write_jar(tmp_path / "library.jar", contents_of("gson"))
    path = f"{jar_of('charset_that_is_built_in', tmp_path)}{os.pathsep}{jar}"
    done = audit(path).expect(0, "3 findings in dev.gson: not judged")
    assert len(done.result["artifacts"][0]["facts"]["in_libraries"]) == 3


def test_a_class_path_may_hold_folders_wildcards_and_links(tmp_path):
    entries = contents_of("watch")
    (tmp_path / "lib").mkdir()
    write_jar(tmp_path / "lib/model.jar", {"dev/watch/Finding.class": entries.pop("dev/watch/Finding.class")})
    classes = write_files(tmp_path / "classes", entries)
    assert missing(audit(classes).expect(1, "is not on the class path"))["Finding"] is False
    assert missing(audit(f"{classes}{os.pathsep}{tmp_path}/lib/*"))["Finding"] is True
    entries["META-INF/MANIFEST.MF"] += "Class-Path: lib/model.jar\n"
    assert missing(audit(write_jar(tmp_path / "app.jar", entries)))["Finding"] is True


def test_a_spring_boot_jar_has_its_classes_in_a_folder_and_its_libraries_nested(tmp_path):
    entries = contents_of("watch")
    model = {"dev/watch/Finding.class": entries.pop("dev/watch/Finding.class")}
    entries = {f"BOOT-INF/classes/{name}": content for name, content in entries.items() if "dev/" in name}
    entries["BOOT-INF/lib/model.jar"] = write_jar(tmp_path / "model.jar", model).read_bytes()
    entries["BOOT-INF/lib/other.jar"] = write_jar(tmp_path / "other.jar", contents_of("gson")).read_bytes()
    entries["META-INF/MANIFEST.MF"] = "Main-Class: a.Launcher\r\nStart-Class: dev.wa\r\n tch.Cli\r\n"
    done = audit(write_jar(tmp_path / "app.jar", entries)).expect(1, "3 findings in dev.gson: not judged")
    assert missing(done)["Finding"] is True


@pytest.mark.parametrize(("package", "project"), [("d/org/slf4j", "d.org"), ("d/shaded/ab", "d.shaded")])
def test_a_library_that_was_moved_under_a_prefix_is_still_one(package, project, tmp_path):
    """Its new package's name is as long as the old, so its classes need no other change."""
    moved = {}
    for name, content in contents_of("picocli").items():
        if name.endswith(".class"):
            moved[name.replace("dev/picocli", package)] = content.replace(b"dev/picocli", package.encode())
    done = audit(jar_of("charset_that_is_built_in", tmp_path, moved))
    done.expect(0, f"2 findings in {project}: not judged")
