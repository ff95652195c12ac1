"""Starts another interpreter to work for this one.

ProcessPoolExecutor's workers would outlive a `kill -9`, and either hold the state's lock (forked) or import
from the current folder (spawned). These read their standard input until it ends, and do neither.
"""

import os
import subprocess
import sys


def start(module: str, stdin: int, stdout: int) -> "subprocess.Popen[bytes]":
    """Its one argument is this process's ID."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(os.getpid())],
        stdin=stdin,
        stdout=stdout,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        process_group=0,  # Ctrl-C is for us to handle.
    )
