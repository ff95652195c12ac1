"""A keytab that lives outside the cluster, as in a vault. To the planner it is a host with that one file."""

from provision.model.value import Value

# No host's name has an equals sign, so SSH would refuse this one before it contacted anything.
PREFIX = "external="
PATH = "/keytab"


class ExternalKeytab(Value, frozen=True):
    write: str
    read: str | None
    timeout: float


def is_external(host: str) -> bool:
    return host.startswith(PREFIX)
