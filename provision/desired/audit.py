"""The facts that the `audit:` section gives the playbooks."""

from collections.abc import Callable

import msgspec

from provision.inventory.audit import Audit
from provision.inventory.loading import Inventory

_HISTORY_ROLE = "jobhistory"
# Hadoop expands this in each process, and it has a value only for the history server's account. A plain name
# would pass into each job submitted from that host, and make the collector that job's administrator.
_READER_BY_ACCOUNT = "${provision.history-reader.${user.name}}"


def facts(
    inventory: Inventory,
    hosts_with: Callable[[str], list[str]],
    tls_ports: Callable[[str], tuple[int, ...]],
    user: str,
) -> dict[str, str]:
    audit = inventory.document.audit
    collectors, servers = hosts_with("audit"), hosts_with(_HISTORY_ROLE)
    if len(collectors) > 1:
        cause = f"only one host may have the audit role, but {collectors[0]} and {collectors[1]} do"
        raise inventory.source.error(("audit",), cause)
    if not collectors and audit != Audit():
        raise inventory.source.error(("audit",), "nothing would be audited: give one host the audit role")
    history = audit.history
    if collectors and not history:
        if len(servers) != 1 or not tls_ports(_HISTORY_ROLE):
            cause = f"give exactly one host the {_HISTORY_ROLE} role, or set history: https://HOST:19890"
            raise inventory.source.error(("audit", "history"), cause)
        history = f"https://{servers[0]}:{tls_ports(_HISTORY_ROLE)[0]}"
    return {
        "audit_history": history,
        "audit_listen": audit.listen,
        "audit_port": str(audit.port),
        "audit_poll_seconds": f"{audit.poll_seconds:g}",
        "audit_database": audit.database,
        "audit_webhook": audit.webhook,
        "audit_rules": msgspec.json.encode(audit.rules).decode(),
        "audit_notification_url": "".join(
            f"http://{host}:{audit.port}/notify?job=$jobId" for host in collectors
        ),
        "audit_user": user,
        "history_readers": _READER_BY_ACCOUNT if collectors else "",
    }
