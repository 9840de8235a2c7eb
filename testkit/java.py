"""A Java for Closure Compiler's jar, and a compiler and real libraries for programs of our own."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from testkit.conda import cached, install
from testkit.services import need

LIBRARIES = [
    "libargs4j-java",
    "libgoogle-gson-java",
    "libjackson2-annotations-java",
    "libjackson2-core-java",
    "libjackson2-databind-java",
    "libjcommander-java",
    "libjsonb-api-java",
    "libpicocli-java",
]


def modern_java():
    """The folder of a `java` of version 21 or later: the one on PATH, or conda-forge's."""
    if (java := shutil.which("java")) and _version(java) >= 21:
        return Path(java).parent
    return _from_conda()


def jdk():
    """The folder of a `javac` and `javap` of version 17 or later."""
    if (javac := shutil.which("javac")) and _version(javac) >= 17:
        return Path(javac).resolve().parent
    return _from_conda()


def library(name):
    """A jar of Debian's. Its packages are unpacked into the cache, which needs no root."""
    return cached("java-libraries", _unpack_libraries) / "usr/share/java" / f"{name}.jar"


def _unpack_libraries(folder):
    need(shutil.which("apt-get"), "the Java libraries come from Debian or Ubuntu")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "lists", "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", *LIBRARIES], cwd=scratch, check=True)
        for package in Path(scratch).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)


def _version(program):
    ran = subprocess.run([program, "-version"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    found = re.search(r'(?:version "|javac )(\d+)', ran.stdout)
    return int(found[1]) if found else 0


def _from_conda():
    return cached("openjdk", lambda folder: install(folder, "linux-64", "openjdk>=21")) / "bin"
