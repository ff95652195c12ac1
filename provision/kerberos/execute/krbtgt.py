"""Changes the key of the realm's krbtgt, or a trust's password."""

from collections.abc import Mapping, Sequence

from provision.engine.run import Run
from provision.engine.steps import ChangeKrbtgt
from provision.model.errors import KdcError
from provision.model.value import replace


def change(run: Run, steps: Sequence[ChangeKrbtgt]) -> Mapping[str, str]:
    """A goal that the KDC refuses is withdrawn, or every later run would fail on it."""
    principals, refused = run.records.principals, {}
    for name in (step.subject for step in steps):
        record = principals[name]
        assert record.rotation is not None
        try:
            if record.staged:
                run.kdc.set_password(name, record.staged.password, [k.enctype for k in record.staged.keys])
            else:
                run.kdc.rotate_krbtgt(keep_old=not record.rotation.urgent)
        except KdcError as error:
            if run.kdc.observe([name]).get(name) != run.entries.get(name):
                raise
            refused[name] = str(error)
            if record.keyed_at or record.retirements:
                principals[name] = replace(record, rotation=None, staged=None)
            else:
                del principals[name]
    return refused
