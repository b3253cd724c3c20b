"""The same as `jaxsep train`."""

import sys

from jaxsep.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
