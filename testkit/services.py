"""Tests that need Docker, qemu or Wine skip without them, except where they are required, as in CI."""

import os

import pytest


def need(available, reason):
    if available:
        return
    if os.environ.get("NATIVE_SMOKE_REQUIRE_SERVICES") == "1":
        pytest.fail(f"{reason}, and NATIVE_SMOKE_REQUIRE_SERVICES=1 forbids a skip", pytrace=False)
    pytest.skip(reason)
