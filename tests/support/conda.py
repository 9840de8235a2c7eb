from testkit.conda import *  # noqa: F403
