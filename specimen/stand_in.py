"""Serves builds of the specimen as DocsWatcher's GitHub release, on loopback.

`python -m specimen.stand_in [--platform NAME] COMMAND...` runs a command against the healthy build.
"""

import os
import subprocess
import sys
from contextlib import contextmanager

from harness.platforms import this_machine
from specimen.build import TARGETS, build
from specimen.release_server import ReleaseServer

REPOSITORY = "jameskomo/docswatcher"
TAG = "v0.3.1"


def asset_name(platform):
    return f"docswatcher-{platform}" + (".exe" if platform.startswith("windows") else "")


@contextmanager
def stand_in(fault=None, platform=None):
    """Yields the variables that point native-smoke at the stand-in, with no real token among them."""
    platform = platform or str(this_machine())
    with ReleaseServer(REPOSITORY) as server:
        binary = build(fault, target=TARGETS[platform])
        server.publish(TAG, {asset_name(platform): binary.read_bytes()}, checksums="checksums.txt")
        yield {"GITHUB_API_URL": server.api_url, "GH_TOKEN": "", "GITHUB_TOKEN": ""}


if __name__ == "__main__":
    command, platform = sys.argv[1:], None
    if command[0] == "--platform":
        _, platform, *command = command
    with stand_in(platform=platform) as variables:
        sys.exit(subprocess.run(command, env=os.environ | variables).returncode)
