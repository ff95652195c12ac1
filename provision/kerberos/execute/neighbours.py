"""Takes the cluster's name in the realm, or its place from a lost state."""

from provision.desired.service_names import service_of
from provision.engine.run import Run
from provision.engine.steps import CLUSTER
from provision.kerberos import neighbours
from provision.kerberos.ownership import is_a_neighbours
from provision.model.errors import ProvisionError
from provision.model.kerberos import Mark
from provision.model.value import replace


def take_name(run: Run, lost_state: str) -> None:
    """The realm is searched once for each name, since whoever comes later finds our marks."""
    cluster, name = run.records.cluster, run.desired.kdc.cluster
    if run.kdc.abilities.is_ours or not run.kdc.abilities.creates:
        if cluster.name != name:
            run.records.cluster = replace(cluster, name=name)
        return
    example = f"{name}2" if name else "dev"
    remedy = f"Give this one a name of its own in the inventory, as in `cluster: {example}`"
    if rivals := neighbours.rival_states(run.snapshot()):
        if not run.scope.recover:
            raise ProvisionError(
                "Another provision state has marked these hosts' principals as its own. Nothing was "
                f"changed. {lost_state} If this is a second cluster on the same hosts: {remedy}."
            )
        run.records.cluster = replace(
            cluster, name=name, predecessors=(*cluster.predecessors, *sorted(rivals))
        )
    elif cluster.name != name or cluster.kdc_identity != run.kdc.identity or run.scope.new_realm:
        elsewhere = run.kdc.neighbours(run.principals)
        other = neighbours.clash(run.snapshot(), elsewhere)
        if other is None and elsewhere and not cluster.kdc_identity:
            other = _with_our_service_names(run)
        if other is None:
            run.records.cluster = replace(cluster, name=name)
            return
        cause = (
            f"The realm already has {neighbours.name_of(other)}, under another state, and each one's "
            f"services could act as the other's. {remedy}"
        )
        if cluster.name is not None or not cluster.kdc_identity:
            raise ProvisionError(f"{cause}. Nothing was changed.")
        run.fail(CLUSTER, cause)  # It has been sharing the realm all along, and still needs its renewals.


def _with_our_service_names(run: Run) -> Mark | None:
    """A neighbour that was renamed has kept the service names that its former name gave it."""
    suffix, holders = run.desired.conventions.suffix, run.desired.holders
    return _user_of(run, {name for name in map(service_of, holders) if suffix and name.endswith(suffix)})


def check_service_names(run: Run) -> None:
    """A cluster takes any `hdfs-prod/HOST` for its own service. Only a new such name costs a search."""
    desired, records = run.desired, run.records.principals
    stems, suspects = desired.service_stems, {}
    for name in run.principals:
        if name in desired.holders and (name not in records or records[name].released):
            service = service_of(name).lower()  # Active Directory ignores case.
            suffixes = (service.removeprefix(stem) for stem in stems if service.startswith(f"{stem}-"))
            if (suffix := next(suffixes, None)) and suffix != desired.conventions.suffix:
                suspects[service] = name, suffix[1:]
    if not suspects or run.kdc.abilities.is_ours or not run.kdc.abilities.creates:
        return
    snapshot, marks = run.snapshot(), run.kdc.neighbours([f"{stem}/_HOST" for stem in sorted(stems)])
    named = {mark.cluster.lower(): mark for mark in marks if is_a_neighbours(snapshot, mark)}
    for service, (name, cluster) in suspects.items():
        if other := named.get(cluster) or (named and _user_of(run, {service})):
            raise ProvisionError(
                f"The inventory lists {name}, but {service} is a service name of "
                f"{neighbours.name_of(other)}, which would give these hosts that service's power. "
                "Take it out of the inventory, or use another name. Nothing was changed."
            )


def _user_of(run: Run, services: set[str]) -> Mark | None:
    """A neighbour that has principals of these services."""
    listed = run.kdc.principals_of(services) if services else None
    alike = [name for name in listed or () if service_of(name) in services]
    snapshot, marks = run.snapshot(), (entry.mark for entry in run.kdc.observe(alike).values())
    return next((mark for mark in marks if is_a_neighbours(snapshot, mark)), None)
