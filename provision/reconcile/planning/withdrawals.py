"""What hosts have been given and, by the inventory, should no longer have."""

from provision.model.desired import Desired, Host
from provision.model.files import carries_leaf
from provision.model.ledger import Delivery, FileRecord, HostRecord, Ledger, Withdrawal
from provision.reconcile.planning.files import ours_in
from provision.reconcile.planning.former import found_certificates, vouchers
from provision.reconcile.planning.hosts import principals_of, secrets_of


def withdrawals(desired: Desired, ledger: Ledger) -> list[Withdrawal]:
    found = (
        withdrawal(desired, ledger, name, desired.hosts.get(name))
        for name, record in ledger.hosts.items()
        if record.departure is None
    )
    return [each for each in found if each != Withdrawal(each.host, leaves=False)]


def withdrawal(desired: Desired, ledger: Ledger, name: str, stays_as: Host | None) -> Withdrawal:
    """With no `stays_as`, the host gives up everything."""
    record: HostRecord = ledger.hosts[name]
    files = {file.path: file for file in stays_as.files} if stays_as else {}
    keeps = set(principals_of(stays_as)) if stays_as else set()
    lost = [p for p in record.principals if p not in keeps and p in ledger.principals]
    ours = [principal for principal in lost if ledger.principals[principal].owned]
    leaf = None if any(map(carries_leaf, files.values())) else record.leaf or record.next_leaf
    anchors = [each.anchor for each in (record.leaf, record.next_leaf) if each and leaf]
    return Withdrawal(
        name,
        leaves=stays_as is None,
        deleted=tuple(principal for principal in ours if principal not in desired.holders),
        rotated=tuple(principal for principal in ours if principal in desired.holders),
        not_ours=tuple(principal for principal in lost if principal not in ours),
        secrets=tuple(s for s in record.secrets if not stays_as or s not in secrets_of(stays_as)),
        certificate_ends=leaf.expires_at if leaf else None,
        anchors=tuple(dict.fromkeys([*anchors, *([] if stays_as else found_certificates(ledger, name))])),
        paths=tuple(
            path
            for path, file in ledger.deliveries.get(name, Delivery()).files.items()
            if _is_removable(file, leaves=stays_as is None)
            and (path not in files or (file.kind == "keytab" and set(file.ours) - set(ours_in(files[path]))))
        ),
        vouchers=vouchers(desired, ledger, name) if leaf or stays_as is None else (),
    )


def _is_removable(file: FileRecord, *, leaves: bool) -> bool:
    if file.clean_up or file.kind == "folder":
        return False
    # Taking security settings out would let a daemon restart wide open. Only `rollback` does that.
    if file.kind == "settings" and file.part == "settings":
        return leaves and file.original is None
    return True
