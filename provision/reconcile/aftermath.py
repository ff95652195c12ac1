"""What a host can still do after it has given something up, and until when."""

from collections.abc import Collection, Iterator

from keystore.fingerprint import fingerprint
from provision.model.ledger import Voucher, Withdrawal
from provision.reconcile.planning.wording import moment, naming
from provision.reconcile.session import Session

OUTSIDE_REMEDIES = {
    "own-root": "read `provision export ca --crl`, or the root is rotated",
    "company-issuer": "learn that your CA revoked the old issuer",
    "company": "learn that your CA revoked it",
}


def of(session: Session, withdrawals: Collection[Withdrawal]) -> Iterator[tuple[str, list[str]]]:
    if not withdrawals:
        return
    waiting = {wait.subject for wait in session.report.waits}
    behind = [host for host in session.world().members() if host not in session.facts or host in waiting]
    for withdrawal in withdrawals:
        if facts := _facts(session, withdrawal, behind):
            yield withdrawal.host, facts


def _facts(session: Session, withdrawal: Withdrawal, behind: list[str]) -> list[str]:
    facts = [*_kerberos(session, withdrawal), *_certificate(session, withdrawal, behind)]
    if withdrawal.secrets:
        facts.append(f"Daemons accept the old {naming(withdrawal.secrets)} until they restart.")
    record = session.records.hosts.get(withdrawal.host)
    if record and record.departure and record.departure.compromised:
        facts.append("It was not contacted, and keeps its files.")
        if down := [host for host in session.desired.hosts if host not in session.facts]:
            facts.append(
                "These hosts were not reached, and accept its secrets until they are: "
                f"{naming(down, every=True)}."
            )
    return facts


def _kerberos(session: Session, withdrawal: Withdrawal) -> Iterator[str]:
    records, now = session.records.principals, session.clock.now()
    lost = [
        name for name in (*withdrawal.deleted, *withdrawal.rotated, *withdrawal.not_ours) if name in records
    ]
    ours = [name for name in lost if records[name].owned]
    deleted = [name for name in ours if records[name].released]
    shared = [name for name in ours if name not in withdrawal.deleted and not records[name].released]
    alive = [name for name in deleted if records[name].deleted_at is None]
    alive += [name for name in shared if records[name].rotation]
    if alive:
        yield f"It can log in as {naming(alive)}, until the unfinished work on them is done."
    ends = [records[name].access_ends or now for name in deleted if name not in alive]
    rotated = [name for name in shared if name not in alive and name in session.entries]
    ends += [now + max(session.entries[n].max_life, session.entries[n].max_renewable_life) for n in rotated]
    if ends:
        yield f"Tickets that it already has can be used and renewed until {moment(max(ends))} at the latest."
    if retiring := {name: records[name].retirements[-1][0] for name in rotated if records[name].retirements}:
        yield (
            f"It can forge tickets to {naming(retiring)} until the first `apply` after "
            f"{moment(max(retiring.values()))}; `provision rotate keys --compromised` ends that now."
        )
    if found := [name for name in lost if not records[name].owned]:
        yield (
            f"It can log in as {naming(found, every=True)}, with no end: provision did not create them, "
            "and left them alone. To delete or rotate them, `provision adopt` them and apply."
        )


def is_still_trusted(session: Session, withdrawal: Withdrawal) -> bool:
    """Under a CA that the inventory does not ask for, so the removal has not done its job."""
    return any(_is_inherited(session, each) for each in _live_vouchers(session, withdrawal))


def _listed(session: Session) -> set[str]:
    return set(map(fingerprint, session.desired.tls.roots if session.desired.tls else ()))


def _live_vouchers(session: Session, withdrawal: Withdrawal) -> list[Voucher]:
    if session.desired.tls is None:
        return []
    trusted, now = {*session.records.anchors, *_listed(session)}, session.clock.now()
    return [each for each in withdrawal.vouchers if each.fingerprint in trusted and now < each.until]


def _is_inherited(session: Session, voucher: Voucher) -> bool:
    anchor = session.records.anchors.get(voucher.fingerprint)
    return anchor is not None and anchor.kind == "inherited" and voucher.fingerprint not in _listed(session)


def _vouched_for(session: Session, vouchers: list[Voucher]) -> Iterator[str]:
    for is_inherited, remedy in (
        (True, "`provision rotate ca --drop-inherited` ends that; list under `tls.roots` what has to stay"),
        (False, "Have that CA revoke it; Java does not check that by default"),
    ):
        if these := [each for each in vouchers if _is_inherited(session, each) == is_inherited]:
            sure = [each for each in these if each.is_sure]
            what = "a certificate that it has had" if sure else "any certificate that it has"
            yield (
                f"The cluster accepts {what} from {naming({each.subject for each in sure or these})}, until "
                f"{moment(max(each.until for each in sure or these))}. {remedy}."
            )


def _certificate(session: Session, withdrawal: Withdrawal, behind: list[str]) -> Iterator[str]:
    tls, anchors = session.desired.tls, session.records.anchors
    vouchers = _live_vouchers(session, withdrawal)
    yield from _vouched_for(session, vouchers)
    if not withdrawal.anchors or tls is None:
        return
    if any(name in anchors for name in set(withdrawal.anchors) - {each.fingerprint for each in vouchers}):
        yield "The cluster accepts its certificate until the unfinished work is done."
    elif behind:
        yield (
            f"Its certificate is accepted by {naming(behind)}, until `provision apply` brings "
            "them up to date."
        )
    elif not vouchers:
        yield (
            "The cluster rejects its certificate; a client may resume an open TLS session for a day, or "
            "until restarted."
        )
    if withdrawal.certificate_ends:
        remedy = (
            "fetch `provision export ca` again" if tls.trust == "pinned" else OUTSIDE_REMEDIES[tls.signed_by]
        )
        ends = moment(withdrawal.certificate_ends)
        yield f"Outside clients accept its certificate until {ends}, unless they {remedy}."
