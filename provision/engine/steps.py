"""The plan, as a value. Steps name secrets; only the executor makes them."""

from typing import Literal

from provision.engine.reasons import FileReason, Reason, WaitReason
from provision.model.access import Access
from provision.model.files import File, Part
from provision.model.kerberos import Attributes, Key
from provision.model.value import Value
from provision.state.schema import Deployment, FileRecord, HostRecord, PrincipalRecord, Revocation

CLUSTER = "the cluster"


class Step(Value, frozen=True):
    subject: str  # A principal, a host, or CLUSTER.
    reason: Reason | None  # None for bookkeeping that the operator need not see.


class SaveRecord(Step, frozen=True):
    record: PrincipalRecord | HostRecord | Deployment


class CreatePrincipal(Step, frozen=True):
    pass


class RestorePrincipal(Step, frozen=True):
    record: PrincipalRecord


class TryKeys(Step, frozen=True):
    keys: tuple[Key, ...]


class MarkPrincipal(Step, frozen=True):
    pass


class ChangeKrbtgt(Step, frozen=True):
    """The realm's own, or a trust's."""


class StageKeys(Step, frozen=True):
    """Make a rotation's next keys: of the first usable bridge, or else of the inventory's enctypes."""

    bridges: tuple[int, ...] = ()
    direct: bool = False  # The inventory's enctypes can be reached with no gap.


class SwitchKeys(Step, frozen=True):
    pass


class RestoreAttributes(Step, frozen=True):
    attributes: Attributes


class PurgeKeys(Step, frozen=True):
    oldest_kept: int


class DeletePrincipal(Step, frozen=True):
    pass


class MakePasswords(Step, frozen=True):
    names: tuple[str, ...]


class MakeSecret(Step, frozen=True):
    pass


class MakeRoot(Step, frozen=True):
    signs_from: float


class WidenRoot(Step, frozen=True):
    entries: tuple[str, ...]  # For its name constraints, which the subject's names need.


class MakeIssuer(Step, frozen=True):
    count: int = 1
    is_for_next_root: bool = False  # The one that is published, and does not sign yet.


class IssueLeaf(Step, frozen=True):
    # Empty for one that this wave makes; None if it is self-signed or a company signs.
    issuer: str | None
    left_out: tuple[str, ...] = ()  # Those of the host's names that it may not bear yet.


class PromoteLeaf(Step, frozen=True):
    pass


class InheritTrust(Step, frozen=True):
    certificates: tuple[bytes, ...]


class MarkDistributed(Step, frozen=True):
    anchors: tuple[str, ...]


class DropAnchors(Step, frozen=True):
    anchors: tuple[str, ...]


class CloseTrustGoals(Step, frozen=True):
    pass


class CheckPorts(Step, frozen=True):
    hosts: tuple[str, ...]


class ForgetHost(Step, frozen=True):
    pass


class FileChange(Value, frozen=True, kw_only=True):
    host: str
    path: str
    part: Part
    action: Literal["write", "access", "remove-ours"]
    reason: FileReason
    file: File | None = None  # None where the whole file is no longer wanted.
    record: FileRecord | None = None  # As it will be afterwards, but for its digest.
    settings: dict[str, str | None] = {}  # The keys to edit; may hold passwords, so never shown.
    diff: tuple[str, ...] = ()
    access: tuple[Access, Access] | None = None  # Old, and new.
    link: str = ""  # Where the path leads, if it is a link.
    needs_consent: bool = False  # Someone else's file, and no consent yet.
    withheld: bool = False  # New with an upgrade. It awaits consent alone, and holds nothing else back.
    found_keys: tuple[str, ...] = ()  # Principals that are not ours, and that this keytab is new to.
    ready: bool = True  # Every secret that it needs exists.
    restart: bool = False  # Daemons take it up only when they start.
    unread: bool = False  # We knew it by its digest, but merging takes its content.


class NextStep(str):
    """Why a step was not done, where that is no failure: it is a person's turn."""


class Wait(Value, frozen=True):
    subject: str
    reason: WaitReason
    until: float | None = None  # When this run should look again; None leaves it to a later one.
    # What the reason's phrase names.
    names: tuple[str, ...] = ()
    detail: str = ""
    when: float = 0


Next = Step | Wait | None


class Plan(Value, frozen=True):
    problems: dict[str, str] = {}  # Hosts that cannot be worked on, and why.
    revocations: list[Revocation] = []
    steps: list[Step] = []
    changes: list[FileChange] = []
    hooks: dict[str, list[str]] = {}  # Each role whose command is due, and where.
    waits: list[Wait] = []
    batches: list[list[str]] = []  # Principals to rekey with a gap, one batch after another.

    @property
    def due(self) -> list[FileChange]:
        return [change for change in self.changes if not change.withheld]
