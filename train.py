"""The same as `jaxsep train`."""

import sys

from jaxsep.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    main()
