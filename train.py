"""The same as `fednet train`. See `python train.py --help`."""

import sys

from fednet.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
