"""Turning a large file on a host into its next version, by sending only the pages that differ."""

from hashlib import sha256

from provision.transport.shell import emit, quote

PAGE = 4096  # As in SQLite.
_WORTH_SKIPPING = 8  # Each run of pages costs a process over there, so a shorter gap is sent too.


class Pages:
    def __init__(self, content: bytes) -> None:
        view = memoryview(content)
        self._digests = [sha256(view[start : start + PAGE]).digest() for start in range(0, len(view), PAGE)]

    def runs_unlike(self, old: "Pages") -> list[range]:
        runs: list[range] = []
        for page, digest in enumerate(self._digests):
            if page >= len(old._digests) or digest != old._digests[page]:
                is_near = runs and page - runs[-1].stop < _WORTH_SKIPPING
                runs.append(range(runs.pop().start if is_near else page, page + 1))
        return runs


def patch(path: str, content: bytes, runs: list[range]) -> str:
    """A command that gives the file the length of `content`, and those pages of it."""
    view = memoryview(content)
    sent = b"".join(view[run.start * PAGE : run.stop * PAGE] for run in runs)
    copy = f"dd of={quote(path)} bs={PAGE} iflag=fullblock conv=notrunc status=none"
    steps = [f"{copy} seek={run.start} count={len(run)}" for run in runs]
    resize = f"truncate -s {len(content)} {quote(path)}"
    return f"{emit(sent)} | {{ {' && '.join([*steps, resize])}; }}"
