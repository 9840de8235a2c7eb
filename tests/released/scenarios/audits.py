"""`audit`, on a small jar and on a published GraalVM image."""

import hashlib
import os
import subprocess
from pathlib import Path

from specimen.build import build
from specimen.packages import zip_of
from testkit.conda import cached
from testkit.java import jdk, library

MAIN = Path(__file__).parents[1] / "Main.java"


def _classes():
    def compile_main(folder):
        names = ("jackson-databind", "jackson-core", "jackson-annotations", "picocli")
        options = [
            "-proc:none",
            "--release",
            "17",
            "-cp",
            os.pathsep.join(str(library(name)) for name in names),
        ]
        subprocess.run([jdk() / "javac", *options, "-d", folder, MAIN], check=True)

    folder = cached(f"java-{hashlib.sha256(MAIN.read_bytes()).hexdigest()[:16]}", compile_main)
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.rglob("*.class"))
    }


def audit_of_a_jar(user):
    user.enter("jar")
    files = _classes() | {
        "META-INF/MANIFEST.MF": b"Main-Class: dev.app.Main\n",
        "META-INF/services/dev.app.Main$Plugin": b"dev.app.Main$First\n",
        "rules.txt": b"text",
    }
    user.write_all({"app.jar": zip_of(files), "empty.jar": zip_of({"a": b""}), "tool": build().read_bytes()})
    user.write_all(files, under="classes")
    user.judge("audit app.jar", "dev.app.Main$Finding")
    user.judge("audit classes --package dev.app")
    for folder, version in (("new", 25), ("old", 21)):
        user.command(f"audit app.jar --save {folder} --graalvm {version}")
        user.note_files(f"{folder}/re[af]*")
        user.command(f"audit app.jar --metadata {folder} --graalvm {version}")
    user.write("malformed/reachability-metadata.json", "{")
    user.command("audit app.jar --metadata malformed")
    user.command("audit empty.jar")
    user.write("cut.jar", zip_of(files)[:500])
    user.command("audit cut.jar")
    user.command("audit app.jar tool")


def audit_of_a_suite(user):
    user.enter("closure")
    user.export(NATIVE_SMOKE_CACHE=os.environ["NATIVE_SMOKE_CACHE"])
    suite = {
        "release": {"source": "npm", "tag": "20260830.0.0"},
        "platforms": {
            "linux-x64": {"asset": "google-closure-compiler-linux", "binary": "package/compiler"},
            "jvm": {"asset": "google-closure-compiler-java", "binary": "package/compiler.jar"},
        },
    }
    user.write_all({"smoke.toml": suite, "one/case.toml": ""})
    user.judge("audit .", "RequirementScopeEntry")
    waiver = {"missing": "*", "reason": "r", "releases": ">=1", "platforms": ["linux-x64"]}
    user.write_all({"smoke.toml": suite | {"audit": {"packages": ["com.google"], "waive": [waiver]}}})
    user.command("audit . --platform linux-x64  # waived")
