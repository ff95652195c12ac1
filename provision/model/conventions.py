"""What a running cluster has come to rely on, and its inventory does not say."""

from provision.model.value import Value

HOST_LABEL = "[a-z0-9_-]+"  # The first part of a host's name, as a pattern for Python and Java.


class Conventions(Value, frozen=True):
    """Settled at a cluster's first run and kept in its state, so that no later run renames anything."""

    suffix: str = ""  # Ends its service names, as in `hdfs-prod/HOST`.
    shared_files: bool = False  # Every service's host gets Hadoop's keystore, as up to release 0.2.0.
    # For a named cluster's name rules. These only grow, so that no removal changes the rules.
    users: tuple[str, ...] = ()  # Every service's user that it has had.
    domains: tuple[str, ...] = ()  # Every DNS domain that its hosts have been in.
    neighbours: tuple[str, ...] = ()  # Others' principals with those names, in those domains.


def domain_of(host: str) -> str:
    return host.partition(".")[2]
