"""An audit of Closure Compiler's jar and image, beside `javap -c -p` on the jar's classes."""

import subprocess
import zipfile

from benchmarks.timing import NATIVE_SMOKE, Command, measure
from testkit.conda import cached
from testkit.java import jdk

MEGABYTES = 500
RELEASE = "20260830.0.0"


def closure(system, file):
    package = f"google-closure-compiler-{system}"

    def download(folder):
        folder.mkdir()
        subprocess.check_output(["npm", "pack", "--silent", f"{package}@{RELEASE}"], cwd=folder)
        subprocess.run(["tar", "-xzf", f"{package}-{RELEASE}.tgz"], cwd=folder, check=True)

    return cached(f"{package}-{RELEASE}", download) / "package" / file


def rows(scratch):
    folder = scratch / "audit" / "work"
    folder.mkdir(parents=True)
    jar, image = closure("java", "compiler.jar"), closure("linux", "compiler")
    with zipfile.ZipFile(jar) as files:
        names = [name.removesuffix(".class") for name in files.namelist() if name.endswith(".class")]
    names = [name for name in names if "-" not in name]  # not module-info, nor META-INF's other versions

    audit = Command([NATIVE_SMOKE, "audit", jar, image], exit_code=1)
    ours, javap = measure(folder, audit, Command([jdk() / "javap", "-c", "-p", "-cp", jar, *names]))
    work = f"audit of {len(names):,} classes and their image"
    yield (
        work,
        f"{ours.seconds:.2f} s beside javap's {javap.seconds:.2f} s",
        ours.seconds / javap.seconds,
        0.5,
    )
    yield "memory of that audit", f"{ours.megabytes:.0f} MB of {MEGABYTES}", ours.megabytes / MEGABYTES, 1
