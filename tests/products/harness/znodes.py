"""What ZooKeeper lets a client do that has not logged in."""

from pathlib import Path

from tests.lab.hadoop import distribution
from tests.products.harness import compiled, java


def as_stranger(cluster, host, server):
    """The znodes that it can read, and those below which it can create one."""
    lib = distribution.jars(cluster.daemons.version)
    classes = compiled([Path(__file__).with_name("Stranger.java")], lib)
    lines = host.run(f"{java(lib, classes)} Stranger {server}", user="alice").stdout.splitlines()
    return [{line.split()[1] for line in lines if line.startswith(verb)} for verb in ("reads ", "writes ")]
