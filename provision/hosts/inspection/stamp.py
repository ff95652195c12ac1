"""Tells from a glance, in a run's first round trip, whether a host has to be read again."""

from collections.abc import Iterable
from hashlib import sha256

from provision.model.host_view import InspectionRequest
from provision.model.observed import HostFacts


def stamp_of(glanced: Iterable[str], request: InspectionRequest) -> str:
    """Our own files are left out, under any name, so that writing them does not count as a change."""
    lines = [line.split(" ", 3) for line in glanced]
    ours = {line[1] for line in lines if line[-1] in request.ours}
    theirs = [line for line in lines if line[1] not in ours]
    return sha256(repr((theirs, request.expected)).encode()).hexdigest()[:32]


def has_changed(request: InspectionRequest, facts: HostFacts) -> bool:
    files = facts.files.items()
    is_edited = any(file.digest and file.digest != request.digests.get(path) for path, file in files)
    return is_edited or request.stamp != stamp_of(facts.glanced, request)
