import gc

import pytest


@pytest.fixture(autouse=True)
def _collect_as_seldom_as_the_command():
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    yield
    gc.set_threshold(*before)
