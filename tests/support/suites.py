from testkit.suites import *  # noqa: F403
