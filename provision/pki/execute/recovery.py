"""Starting trust afresh, for `--recover`."""

from collections.abc import Collection

from provision.engine.run import Run
from provision.model.value import replace
from provision.pki.certificates import is_signed_by, revoking
from provision.state.schema import Deployment


def forget_trust(run: Run, found: Collection[bytes]) -> None:
    """A stale state's issuer may have been retired for cause, so take the hosts over as if it were lost."""
    records = run.records
    with records.transaction():
        issuers = [anchor.certificate for anchor in records.anchors.values() if anchor.root]
        roots = revoking(records.cluster.roots, issuers, run.clock.now())
        is_live = any(is_signed_by(certificate, root.certificate) for root in roots for certificate in found)
        records.cluster = replace(records.cluster, issuer="", roots=roots if is_live else ())
        records.anchors.clear()
        records.former_anchors.clear()
        for name, host in records.hosts.items():
            records.hosts[name] = replace(host, leaf=None, next_leaf=None)
        for name, old in records.deployments.items():
            files = {
                path: file for path, file in old.files.items() if (file.part, file.kind) != ("tls", "whole")
            }
            records.deployments[name] = Deployment(
                files, pending_hooks=old.pending_hooks, rolled_back=old.rolled_back
            )
        records.note("recover trust from the hosts")
