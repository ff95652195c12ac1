"""Why the planner does or waits for something. `report/phrases.py` has the words for each."""

from enum import Enum, auto


class Reason(Enum):
    """For a step."""

    CREATE = auto()
    CREATE_AGAIN = auto()
    REQUEST = auto()
    USE_EXISTING = auto()
    NOT_SURELY_OURS = auto()
    NO_LONGER_OURS = auto()
    ADOPT = auto()
    MARK = auto()
    TAKE_FROM_HOSTS = auto()
    FOLLOW_KDC = auto()
    RETIRED_KEY_BACK = auto()
    SET_KEY = auto()
    SET_TRUST_PASSWORD = auto()
    KEY_TOO_OLD = auto()
    TRY_ENCTYPE = auto()
    ROTATE_KEY = auto()
    SWITCH_KEY = auto()
    RESTORE_ATTRIBUTES = auto()
    FINISH_ROTATION = auto()
    DROP_OLD_KEYS = auto()
    PURGE_OLD_KEYS = auto()
    DELETE = auto()
    DELETE_AGAIN = auto()

    CREATE_ROOT = auto()
    PUBLISH_ROOT = auto()
    PUBLISH_NEXT_ROOT = auto()
    WIDEN_ROOT = auto()
    RUN_SIGN_COMMAND = auto()
    CREATE_POOL = auto()
    START_POOL = auto()
    ADD_SPARES = auto()
    CREATE_ISSUER = auto()
    REPLACE_ISSUER = auto()
    RENEW_ISSUER = auto()
    FIRST_CERTIFICATE = auto()
    CERTIFICATE_ASKED_FOR = auto()
    NEW_ISSUER = auto()
    NEW_TRUST_MODE = auto()
    NEW_NAMES = auto()
    NEW_KEY_TYPE = auto()
    RENEW_CERTIFICATE = auto()
    SHORTER_LIFE = auto()
    NOT_VALID_YET = auto()
    SELF_SIGNED = auto()
    SERVE_CERTIFICATE = auto()
    INHERIT_TRUST = auto()
    CHECK_PORTS = auto()
    DROP_TRUST = auto()

    MAKE_SECRET = auto()
    TAKE_OVER_FILES = auto()
    FINISH_REMOVAL = auto()


# Steps that concern outside clients, or come with an upgrade, and so wait until the operator agrees.
NEED_CONSENT = frozenset({Reason.WIDEN_ROOT, Reason.SELF_SIGNED, Reason.START_POOL})


class WaitReason(Enum):
    """For work that cannot go ahead yet."""

    A_NEIGHBOURS = auto()
    FOUND_KEY_BACK = auto()
    TRUST_KEY_BACK = auto()
    GAP_TOO_WIDE = auto()
    NO_COMMON_KEY = auto()
    UNLISTED_ENCTYPE = auto()
    ENCTYPE_FORBIDDEN = auto()
    DISABLED = auto()
    KEY_UNKNOWN = auto()
    FOUND_KEY_UNKNOWN = auto()
    HOLDERS_BEHIND = auto()
    COPY_IN_USE = auto()
    KEY_SETTLING = auto()
    REPLICA_BEHIND = auto()
    DELETION_SETTLING = auto()
    BACK_ON_KDC = auto()

    NOT_YET_TRUSTED = auto()
    TRUSTSTORES_RELOADING = auto()
    STILL_SERVED = auto()
    KEYSTORES_RELOADING = auto()
    OLD_CERTIFICATE_ON_PORT = auto()
    EXPIRING_CERTIFICATE_ON_PORT = auto()
    STRAY_NAME = auto()
    NAME_ANNOUNCED = auto()
    ISSUED_IN_THE_FUTURE = auto()
    ROOT_IN_THE_FUTURE = auto()

    UNDELIVERED = auto()
    SECRET_MISSING = auto()
    REMOVAL_UNAGREED = auto()
    REVOCATION_UNAGREED = auto()
    STEP_UNAGREED = auto()
    FILE_UNAGREED = auto()
    UNREADABLE = auto()
    CLOSED_FOLDER = auto()
    HOOK_HELD = auto()
    RESTART_NEEDED = auto()
    TRUSTS_TOO_MUCH = auto()
    REFUSED = auto()


class FileReason(Enum):
    """For a change to a file."""

    CREATE = auto()
    CREATE_AGAIN = auto()
    UPDATE = auto()
    REPAIR = auto()
    SET_ACCESS = auto()
    REPLACE_FOREIGN = auto()
    REPLACE_SYSTEM_LINK = auto()
    MERGE_INTO_FOREIGN = auto()
    NARROW_ACL = auto()
    CLOSE_RISK = auto()
    REPLACE_NAME_RULES = auto()
    UPGRADE = auto()
    ROLL_BACK = auto()
    REMOVE_OURS = auto()
