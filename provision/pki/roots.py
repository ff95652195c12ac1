"""Which of the cluster's roots signs."""

from provision.state.schema import Root, StateView


def begun_roots(state: StateView, now: float) -> tuple[Root, ...]:
    """Those up to the one that signs. A root that has begun stays so, though the clock steps back."""

    def has_begun(root: Root) -> bool:
        issuers = (each for each in state.anchors.values() if each.root == root.fingerprint)
        return root.signs_from <= now or any(not e.spare or root.signs_from <= e.issued_at for e in issuers)

    roots = state.cluster.roots
    return roots[: max((at for at, root in enumerate(roots) if has_begun(root)), default=0) + 1]


def signing_root(state: StateView, now: float) -> Root | None:
    return next(reversed(begun_roots(state, now)), None)
