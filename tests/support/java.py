"""A Java that can run Closure Compiler's jar."""

import re
import shutil
import subprocess
from pathlib import Path

from tests.support.conda import cached, install


def modern_java():
    """The folder of a `java` of version 21 or later: the one on PATH, or conda-forge's."""
    if java := shutil.which("java"):
        version = re.search(
            r'version "(\d+)', subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        )
        if version and int(version[1]) >= 21:
            return Path(java).parent
    return cached("openjdk", lambda folder: install(folder, "linux-64", "openjdk>=21")) / "bin"
