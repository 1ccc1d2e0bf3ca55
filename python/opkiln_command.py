"""The wheel's `opkiln` command. It is outside the package so that starting the program does not import NumPy."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "opkiln", "bin", "opkiln"), ["opkiln", *sys.argv[1:]])
