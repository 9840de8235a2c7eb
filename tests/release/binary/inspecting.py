import subprocess
import sys

from harness.files import hash_file
from harness.release.artifact import Artifact, UnpackedFile
from harness.release.binary import check_binary, read_facts
from harness.suite.model import Platform

LINUX = "x86_64-linux-gnu.2.17"


def artifact_of(path):
    digest = hash_file(path)
    files = {}
    for library in path.parent.glob("*.so"):
        files[library.name] = UnpackedFile(0, False, hash_file(library), is_native=True)
    names = {"platform": "any", "asset": path.name, "root": path.parent, "binary": path}
    return Artifact(**names, sha256=digest + "".join(files), binary_sha256=digest, files=files)


def inspect(path, platform, **promises):
    artifact = artifact_of(path)
    checks = check_binary(Platform(name=platform, asset="a", **promises), artifact, read_facts(artifact))
    return {check.check: check for check in checks}


def verdicts(path, platform, **promises):
    return {name: check.verdict for name, check in inspect(path, platform, **promises).items()}


def compile_c(output, source, *flags, target=LINUX):
    output.with_suffix(".c").write_text(source)
    command = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-O1", "-s"]
    subprocess.run([*command, output.with_suffix(".c"), *flags, "-o", output], check=True)
    return output


def written(path, data):
    path.write_bytes(data)
    return path
