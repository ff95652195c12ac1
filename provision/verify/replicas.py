"""The KDCs that `kdc install` set up. A replica that is behind answers, and accepts what was revoked."""

from collections.abc import Collection

from provision.kdc.permanent import replicas
from provision.kdc.permanent.machine import Machine
from provision.model.errors import KdcError
from provision.verify.findings import OK, Verdict, failed
from provision.verify.survey import Survey

REPLICATION = "replication"


def check_replication(survey: Survey, avoided: Collection[str]) -> None:
    kdc = survey.desired.kdc
    machines = [Machine(each, kdc.realm, survey.pool) for each in kdc.machines]
    if any(machine.name in avoided for machine in machines):
        return
    for machine in machines:
        survey.record(REPLICATION, machine.name, _verdict(machines[0], machine))


def _verdict(primary: Machine, machine: Machine) -> Verdict:
    remedy = f"Run `provision kdc install {primary.name}`."
    try:
        if units := machine.stopped("krb5kdc", "kadmind" if machine is primary else "kpropd"):
            return failed(f"systemd has {' and '.join(units)} stopped or disabled.", remedy)
        if machine is primary or replicas.follows(primary, machine, replicas.USUAL_SECONDS):
            return OK
    except KdcError as error:
        return failed(str(error), "If that KDC is gone, remove it with `provision kdc install`.")
    return failed(
        f"its database differs from that of {primary.name}, so it may accept old keys and passwords.", remedy
    )
