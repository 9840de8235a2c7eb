from testkit.java import *  # noqa: F403
