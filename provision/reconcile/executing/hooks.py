"""Runs the commands that follow a change to a role's files."""

from collections.abc import Mapping

from provision.model.value import replace
from provision.reconcile.session import Session


def run_hooks(session: Session, due: Mapping[str, list[str]]) -> dict[str, str]:
    """Returns the hosts that were held back: a command that fails once is not tried on the next batch."""
    roles = session.desired.roles
    for role in sorted(due, key=lambda name: (name in roles and roles[name].restart_order) or 0):
        hook, hosts = roles[role].on_change if role in roles else None, sorted(due[role])
        size = hook.batch if hook else len(hosts)
        for start in range(0, len(hosts), size):
            batch = [host for host in hosts[start : start + size] if host in session.facts]
            results = (
                dict.fromkeys(batch)
                if hook is None
                else dict(session.site.run([*map(session.access, batch)], hook.command, hook.timeout))
            )
            for host, error in results.items():
                if error:
                    session.fail(host, f"the command for {role} failed: {error}")
                    continue
                delivery = session.delivery(host)
                left = tuple(name for name in delivery.pending_hooks if name != role)
                session.records.deliveries[host] = replace(delivery, pending_hooks=left)
            if failed := [host for host, error in results.items() if error]:
                reason = (
                    f"a command that follows a change was held back, after that of {role} failed "
                    f"on {failed[0]}"
                )
                return {
                    host: reason
                    for names in due.values()
                    for host in names
                    if host in session.facts and session.delivery(host).pending_hooks
                }
            if hook and batch:
                session.records.note(f"run the command for {role}", batch)
    return {}
