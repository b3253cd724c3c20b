"""The same as `jaxsep eval`."""

import sys

from jaxsep.cli import main

if __name__ == "__main__":
    main(["eval", *sys.argv[1:]])
