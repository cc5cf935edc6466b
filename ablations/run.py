"""`python ablations/run.py STUDY [OPTIONS]` is `gnnkg study STUDY [OPTIONS]`."""

import sys

from gnnkg.cli import main

if __name__ == "__main__":
    main(["study", *sys.argv[1:]])
