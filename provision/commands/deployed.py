"""The desired state under the names that a cluster goes by, for commands that can do without its state."""

from contextlib import suppress
from itertools import islice

from provision.commands.project import Project
from provision.hosts.remote import RemoteHosts
from provision.kerberos import service_names
from provision.model.desired import Desired
from provision.model.errors import ProvisionError
from provision.model.files import KeytabFile
from provision.model.observed import Query
from provision.model.value import replace
from provision.state.records import Records
from provision.transport.pool import Pool

WITNESSES = 10


def as_deployed(project: Project, pool: Pool) -> Desired:
    """Only a named cluster has a choice of names. If its state cannot be read, some hosts' keytabs tell."""
    own = project.desired
    if not own.kdc.cluster:
        return own
    with suppress(ProvisionError), project.state(write=False) as state:
        if conventions := Records(state).cluster.conventions_in_use:
            return own.under(replace(conventions, shared_files=False))  # No setting of ours names those.
    plain = service_names.with_plain_names(own)
    names = dict.fromkeys(own.holders[each][0] for each in sorted(service_names.telling(own, plain)))
    hosts = islice((own.hosts[name] for name in names if not own.hosts[name].offline), WITNESSES)
    queries = [
        Query(host.access, {file.path: None for file in host.files if isinstance(file, KeytabFile)})
        for host in hosts
    ]
    return service_names.in_use(own, plain, service_names.held(own, RemoteHosts(pool).observe(queries)), {})
