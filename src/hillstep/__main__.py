"""`python -m hillstep`."""

import sys

from hillstep.cli import main

if __name__ == "__main__":
    sys.exit(main())
