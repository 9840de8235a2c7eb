from testkit.docker_engine import *  # noqa: F403
from testkit.docker_engine import main

if __name__ == "__main__":
    import sys

    sys.exit(main(sys.argv[1:]))
