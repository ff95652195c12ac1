"""Hands a wave's steps to their executors, in batches."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from provision.model.errors import HostError
from provision.reconcile import steps as kinds
from provision.reconcile.executing import hosts, keys
from provision.reconcile.executing.bridges import Bridges
from provision.reconcile.session import Session
from provision.reconcile.steps import Step

LEDGER_STEPS = (kinds.Remember, kinds.MakePasswords, kinds.MakeSecret, kinds.ForgetHost)
AUTHORITY_STEPS = (kinds.MakeRoot, kinds.MakeIssuer)
Accounting = Callable[[Sequence[Step], Mapping[str, str]], None]
OnKdc = Callable[[Session, Sequence[Any]], Mapping[str, str]]
KDC_STEPS: dict[type[Step], OnKdc] = {
    kinds.DeletePrincipal: keys.delete,
    kinds.CreatePrincipal: keys.create,
    kinds.RestorePrincipal: keys.restore,
    kinds.SwitchKeys: keys.switch,
    kinds.RestoreAttributes: keys.restore_attributes,
    kinds.PurgeKeys: keys.purge,
}


def execute(session: Session, bridges: Bridges, steps: Sequence[Step]) -> list[tuple[Step, str]]:
    """Returns the steps that could not be done, and why."""
    by_kind: dict[type[Step], list[Any]] = defaultdict(list)
    for step in steps:
        by_kind[type(step)].append(step)
    stuck: list[tuple[Step, str]] = []

    def account_for(batch: Sequence[Step], refused: Mapping[str, str]) -> None:
        stuck.extend((step, refused[step.subject]) for step in batch if step.subject in refused)
        _note(session, [step for step in batch if step.subject not in refused])

    with session.records.transaction():
        batch = [step for step in steps if isinstance(step, LEDGER_STEPS)]
        for step in batch:
            hosts.execute(session, step)
        account_for(batch, {})
    handled = {*LEDGER_STEPS, *KDC_STEPS, kinds.StageKeys, kinds.CheckPorts}
    trust = [step for step in steps if type(step) not in handled]
    with _executing_trust(session, trust, account_for):
        on_kdc = [kind for kind in KDC_STEPS if kind in by_kind]
        for kind in on_kdc:
            account_for(by_kind[kind], KDC_STEPS[kind](session, by_kind[kind]))
        if on_kdc:
            session.ask_kdc([step.subject for kind in on_kdc for step in by_kind[kind]])
        if staging := by_kind[kinds.StageKeys]:
            account_for(staging, keys.stage(session, bridges, staging))
        for check in by_kind[kinds.CheckPorts]:
            _check_ports(session, check.hosts)
    return stuck


@contextmanager
def _executing_trust(session: Session, steps: Sequence[Step], account_for: Accounting) -> Iterator[None]:
    """Certificates are signed while the KDC works."""
    if not (steps and session.desired.tls):
        yield
        return
    from provision.reconcile.executing.trust import TrustExecutor

    executor = TrustExecutor(session, session.desired.tls)
    authority = [step for step in steps if isinstance(step, AUTHORITY_STEPS)]
    executor.execute(authority)
    account_for(authority, executor.unsigned)
    rest = [step for step in steps if not isinstance(step, AUTHORITY_STEPS)]
    with executor.executing(rest):
        yield
    account_for(rest, executor.unsigned)


def _check_ports(session: Session, names: Sequence[str]) -> None:
    session.served = {}
    ports = [(session.access(name), session.desired.hosts[name].tls_ports) for name in names]
    for name, answer in session.site.served(ports):
        if isinstance(answer, HostError):
            session.fail(name, f"could not see what its ports serve: {answer}")
        else:
            session.served[name] = answer


def _note(session: Session, steps: Sequence[Step]) -> None:
    subjects = defaultdict(list)
    for step in steps:
        if step.summary:
            subjects[step.summary].append(step.subject)
            session.report.steps.append(step)
    if subjects:
        with session.records.transaction():
            for summary, names in subjects.items():
                session.records.note(summary, names)
