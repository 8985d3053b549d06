"""A stale-while-revalidate cache of views, which are values computed from an arena's snapshot."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import monotonic
from typing import Any, Final

from leitai.runtime.datastore import Datastore
from leitai.votes.snapshots import ArenaSnapshot, VoteLogCache

Revision = tuple[int, int]
"""The revisions of an arena's log and of the catalog."""
type SharedCacheLookup[T] = Callable[[], tuple[Revision, T] | None]
"""Returns a recent view that another process has computed, or None."""

_MAX_CACHED_VIEWS: Final = 256
# A view's TTL is this multiple of its last compute time. A stream of votes thus cannot keep a core
# busy refitting, while a small arena shows each vote immediately.
_VIEW_TTL_FACTOR: Final = 3
# A vote may wait for a computation that missed it, the TTL, and the next computation. The TTL is
# shortened to keep that sum within this limit.
_MAX_VIEW_LAG_SECONDS: Final = 1.7
# While one reader waits for a refresh, the others get the previous value if it is at most this old.
_MAX_STALE_SECONDS: Final = 1.5


@dataclass
class _CachedView:
    value: Any = None
    revision: Revision = (-1, -1)
    validated_at: float = float("-inf")
    expires_at: float = float("-inf")
    pending_refresh: asyncio.Future[None] | None = None


class ViewCache:
    """A process's LRU cache of views. It computes them in threads, never on the event loop."""

    def __init__(self, datastore: Datastore) -> None:
        self._datastore = datastore
        self._vote_log_by_arena: dict[str, VoteLogCache] = {}
        self._view_by_key: dict[Hashable, _CachedView] = {}
        # Separate from the loop's default executor, which every database query needs.
        self._executor = ThreadPoolExecutor(thread_name_prefix="view")

    async def get_snapshot(self, arena_name: str) -> ArenaSnapshot:
        """Return the current snapshot of the arena."""
        return await asyncio.wrap_future(
            self._executor.submit(self.get_vote_log_cache(arena_name).get_snapshot)
        )

    def has_view(self, arena_name: str, key: Hashable) -> bool:
        """Return whether the view `key` has been requested and not yet evicted."""
        return (arena_name, key) in self._view_by_key

    async def get_view[T](
        self,
        arena_name: str,
        key: Hashable,
        compute_view: Callable[[ArenaSnapshot], T],
        find_shared_view: SharedCacheLookup[T] | None = None,
    ) -> T:
        """Return the result of `compute_view` for a recent snapshot.

        `key` identifies `compute_view` and its arguments. A refresh tries `find_shared_view` first.
        """
        view = self._view_by_key.pop((arena_name, key), None) or _CachedView()
        self._view_by_key[arena_name, key] = view
        if len(self._view_by_key) > _MAX_CACHED_VIEWS:
            del self._view_by_key[next(iter(self._view_by_key))]
        now = monotonic()
        if now >= view.expires_at:
            if view.pending_refresh is None or view.pending_refresh.done():
                vote_log = self.get_vote_log_cache(arena_name)
                refresh = self._executor.submit(
                    _refresh_view, view, vote_log, compute_view, find_shared_view
                )
                view.pending_refresh = asyncio.wrap_future(refresh)
                await asyncio.shield(view.pending_refresh)
            elif now - view.validated_at > _MAX_STALE_SECONDS:
                await asyncio.shield(view.pending_refresh)
        value: T = view.value
        return value

    def get_vote_log_cache(self, arena_name: str) -> VoteLogCache:
        """Return the process's only `VoteLogCache` for the arena."""
        if arena_name not in self._vote_log_by_arena:
            # With `setdefault`, threads that race here get the same instance.
            vote_log = VoteLogCache(self._datastore, arena_name)
            self._vote_log_by_arena.setdefault(arena_name, vote_log)
        return self._vote_log_by_arena[arena_name]


def get_snapshot_revision(snapshot: ArenaSnapshot) -> Revision:
    """Return the revision of `snapshot`. Equal revisions give equal views."""
    return snapshot.head.revision, snapshot.catalog.revision


def _refresh_view(
    view: _CachedView,
    vote_log: VoteLogCache,
    compute_view: Callable[[ArenaSnapshot], object],
    find_shared_view: SharedCacheLookup[object] | None,
) -> None:
    started_at = monotonic()
    shared_view = find_shared_view() if find_shared_view else None
    if shared_view and shared_view[0] >= view.revision:
        view.revision, view.value = shared_view
    else:
        snapshot = vote_log.get_snapshot()
        if (revision := get_snapshot_revision(snapshot)) != view.revision:
            view.value, view.revision = compute_view(snapshot), revision
    compute_seconds = monotonic() - started_at
    ttl_seconds = min(
        _VIEW_TTL_FACTOR * compute_seconds, _MAX_VIEW_LAG_SECONDS - 2 * compute_seconds
    )
    view.validated_at = started_at
    view.expires_at = started_at + compute_seconds + ttl_seconds
