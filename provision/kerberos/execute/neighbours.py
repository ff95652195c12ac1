"""Takes the cluster's name in the realm, or its place from a lost state."""

from provision.engine.run import Run
from provision.engine.steps import CLUSTER
from provision.kerberos import neighbours
from provision.model.errors import ProvisionError
from provision.model.value import replace


def take_name(run: Run, lost_state: str) -> None:
    """The realm is searched once for each name, since whoever comes later finds our marks."""
    if run.kdc.abilities.is_ours or not run.kdc.abilities.creates:
        return
    cluster, name = run.records.cluster, run.desired.kdc.cluster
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
    elif cluster.name != name or not cluster.kdc_identity or run.scope.new_realm:
        other = neighbours.clash(run.snapshot(), run.kdc.neighbours(run.principals))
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
