"""`python -m robust_ext`."""

import sys

from robust_ext.cli import main

if __name__ == "__main__":
    sys.exit(main())
