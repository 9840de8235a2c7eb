from testkit.command import *  # noqa: F403
