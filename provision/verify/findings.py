"""What one check found on one host."""

from typing import Literal

from provision.model.value import Value

Result = Literal["ok", "warning", "failed", "accepted", "not checked"]

AGREE = "If it needs consent, read `provision plan` and run `provision apply --yes`."
RUN_APPLY = f"Run `provision apply`. {AGREE}"
RISKS = "risks"  # The check that a host passes if none of the playbooks' risks is found under its own name.
RUNNING = "daemons"
NO_DAEMON = "no daemon is running."


class Verdict(Value, frozen=True):
    result: Result
    cause: str = ""
    remedy: str = ""
    blocked: bool = False


class Finding(Value, frozen=True):
    check: str
    host: str
    result: Result
    cause: str
    remedy: str
    blocked: bool = False


OK = Verdict("ok")


def failed(cause: str, remedy: str) -> Verdict:
    return Verdict("failed", cause, remedy)


def warning(cause: str, remedy: str) -> Verdict:
    """For what works today, but is unwise or will stop working."""
    return Verdict("warning", cause, remedy)


def not_checked(cause: str, remedy: str = "") -> Verdict:
    """For what there is nothing to try on yet, or what another finding explains."""
    return Verdict("not checked", cause, remedy)


def blocked(cause: str, remedy: str) -> Verdict:
    """For what may be broken with nothing else to show it, so that the run must not pass."""
    return Verdict("not checked", cause, remedy, blocked=True)


def lacks(program: str) -> Verdict:
    return blocked(f"the host has no `{program}`.", "Install it to run this check.")
