"""A reviewed plan, saved so that exactly it can be applied later or by someone else."""

from hashlib import sha256
from pathlib import Path

import msgspec

from provision.engine.run import Run
from provision.engine.snapshot import Scope
from provision.engine.steps import Plan
from provision.model.desired import Desired
from provision.model.errors import ProvisionError, UsageError
from provision.report import summary
from provision.report.summary import Summary


class SavedPlan(msgspec.Struct, frozen=True):
    scope: Scope
    basis: str  # A digest of what the plan was made from.
    plan: Summary

    @property
    def consenting(self) -> set[str]:
        return {each.host for each in self.plan.revocations} | {
            f.host for f in self.plan.files if f.needs_consent
        }


def save(path: Path, run: Run, plan: Plan) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(_saved(run, plan))) + b"\n")


def load(path: Path, desired: Desired) -> SavedPlan:
    try:
        reviewed = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=SavedPlan)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a plan from `provision plan --out`: {error}.") from None
    if any(host not in desired.hosts for host in reviewed.scope.limit or ()) or reviewed.scope.bundles:
        raise _outdated()
    return reviewed


def check(reviewed: SavedPlan, run: Run, plan: Plan) -> None:
    current = _saved(run, plan)
    if current.basis != reviewed.basis or _work(current.plan) != _work(reviewed.plan):
        raise _outdated()


def _work(plan: Summary) -> list[set[object]]:
    return [set(plan.revocations), set(plan.steps), set(plan.files), set(plan.failures)]


def _saved(run: Run, plan: Plan) -> SavedPlan:
    desired = run.desired
    # Of the KDC's options and the ways to reach hosts, many are paths that differ between checkouts.
    wanted = [
        (h.name, h.files, h.dns_names, h.ip_addresses, h.offline)
        for h in map(desired.hosts.__getitem__, run.hosts_in_scope())
    ]
    tls = desired.tls and msgspec.structs.replace(desired.tls, requests="")
    seen = {
        host: {path: (f.digest, f.owner, f.group, f.mode) for path, f in facts.files.items()}
        for host, facts in run.facts.items()
    }
    kvnos = {name: entry.keys[0].kvno for name, entry in run.entries.items()}
    basis = [wanted, tls, desired.kdc.enctypes, dict(desired.roles), run.kdc.identity, seen, kvnos]
    digest = sha256(msgspec.msgpack.encode(basis, order="sorted")).hexdigest()
    return SavedPlan(run.scope, digest, summary.of_plan(run, plan))


def _outdated() -> ProvisionError:
    return ProvisionError(
        "The inventory, the KDC or a host has changed since this plan was saved. Nothing was changed. "
        "Save and review a new one with `provision plan --out FILE`."
    )
