from testkit.images import *  # noqa: F403
