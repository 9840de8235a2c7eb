from testkit.services import *  # noqa: F403
