"""The same as `fednet evaluate`. See `python evaluate.py --help`."""

import sys

from fednet.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
