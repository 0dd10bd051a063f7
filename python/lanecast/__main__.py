"""Starts the `lanecast` command."""

import os
import signal
import sys

from lanecast import _gpu_commands, _native


def main() -> int:
    # The command tidies up at Ctrl-C by itself, and is then ended by the signal.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    obstacle = _gpu_commands.obstacle()
    if obstacle is None:
        os.execv(_gpu_commands.EXECUTABLE, ["lanecast", *sys.argv[1:]])
    return _native.run(sys.argv[1:], obstacle)


if __name__ == "__main__":
    sys.exit(main())
