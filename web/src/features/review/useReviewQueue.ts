import { useEffect, useEffectEvent, useRef, useState } from "react";
import { ApiError, api, type Schemas, unwrapResponse } from "@/api/client";
import type { Winner } from "@/voting/VoteButtons";

export type ReviewItem = Schemas["ShownBattle"];
export type Progress = Schemas["Hand"]["progress"];

/** The fields that are submitted together with an expert's vote. */
export interface ReviewDraft {
  note: string;
  second_opinion: boolean;
}

interface QueueState {
  /** The leased items. The first one is displayed. */
  items: ReviewItem[];
  /** Undoable actions, most recent last. An action without a `winner` is a skip. */
  undoStack: { item: ReviewItem; winner?: Winner }[];
  progress?: Progress;
  /** The number of queued or in-flight requests. */
  pendingCount: number;
  error?: Error;
}

const POLL_INTERVAL_MS = 5000;
const MAX_UNDO_DEPTH = 20;

/**
 * Manages an expert's leased review items. Actions update the state optimistically and are sent in
 * order. An action whose request fails is rolled back.
 */
export function useReviewQueue() {
  const [state, setState] = useState<QueueState>({ items: [], undoStack: [], pendingCount: 0 });
  const requestChain = useRef<Promise<unknown>>(Promise.resolve());
  const updateState = (getChanges: (previous: QueueState) => Partial<QueueState>) =>
    setState((previous) => ({ ...previous, ...getChanges(previous) }));

  function enqueueRequest(request?: () => Promise<unknown>, rollBack?: (error: Error) => void) {
    updateState(({ pendingCount }) => ({ pendingCount: pendingCount + 1, error: undefined }));
    requestChain.current = requestChain.current.then(async () => {
      try {
        await request?.().catch((error) => {
          rollBack?.(error);
          throw error;
        });
        const leased = await unwrapResponse(api.POST("/api/v1/review/leases"));
        updateState((previous) => ({
          progress: leased.progress,
          items: mergeLeasedItems(previous, leased.items),
        }));
      } catch (error) {
        updateState(() => ({ error: error as Error }));
      }
      updateState(({ pendingCount }) => ({ pendingCount: pendingCount - 1 }));
    });
  }

  const removeItem = (item: ReviewItem, winner?: Winner) =>
    updateState(({ items, undoStack }) => ({
      items: items.filter(({ id }) => id !== item.id),
      undoStack: [...undoStack, { item, winner }].slice(-MAX_UNDO_DEPTH),
    }));
  const restoreItem = (item: ReviewItem) =>
    updateState(({ items, undoStack }) => ({
      items: [item, ...items.filter(({ id }) => id !== item.id)],
      undoStack: undoStack.filter((action) => action.item.id !== item.id),
    }));

  function submitReview(item: ReviewItem, draft: ReviewDraft, winner?: Winner) {
    const options = { params: { path: { item_id: item.id } }, keepalive: true };
    const reviewPath = "/api/v1/review/items/{item_id}/ruling";
    const skipPath = "/api/v1/review/items/{item_id}/skip";
    removeItem(item, winner);
    enqueueRequest(
      () =>
        winner
          ? unwrapResponse(
              api.POST(reviewPath, { ...options, body: { ...draft, winner, undoable: true } }),
            )
          : unwrapResponse(api.POST(skipPath, { ...options, body: { note: draft.note } })),
      // A 409 means that a review of this item is already stored, so do not roll back.
      (error) => (error instanceof ApiError && error.status === 409) || restoreItem(item),
    );
  }

  function undoLastAction() {
    const action = state.undoStack.at(-1);
    if (!action) return;
    const params = { path: { item_id: action.item.id } };
    restoreItem(action.item);
    enqueueRequest(
      () => unwrapResponse(api.POST("/api/v1/review/items/{item_id}/undo", { params })),
      () => removeItem(action.item, action.winner),
    );
  }

  function restoreSkipped() {
    updateState(({ undoStack }) => ({ undoStack: undoStack.filter((action) => action.winner) }));
    enqueueRequest(() => unwrapResponse(api.DELETE("/api/v1/review/skips")));
  }

  const isIdle = state.items.length === 0 && state.pendingCount === 0;
  const refillQueue = useEffectEvent(() => enqueueRequest());
  useEffect(() => {
    const releaseLeases = () =>
      api.DELETE("/api/v1/review/leases", { keepalive: true }).catch(() => {});
    refillQueue();
    addEventListener("pagehide", releaseLeases);
    return () => {
      removeEventListener("pagehide", releaseLeases);
      requestChain.current = requestChain.current.then(releaseLeases);
    };
  }, []);
  useEffect(() => {
    const timer = isIdle
      ? setInterval(() => document.hidden || refillQueue(), POLL_INTERVAL_MS)
      : undefined;
    return () => clearInterval(timer);
  }, [isIdle]);

  return { ...state, submitReview, undoLastAction, restoreSkipped, retry: () => enqueueRequest() };
}

/**
 * Merges `leased` into `items`. The displayed item stays even if its lease expired, since its
 * review is still accepted.
 */
function mergeLeasedItems({ items, undoStack }: QueueState, leased: ReviewItem[]): ReviewItem[] {
  const containsItem = (list: ReviewItem[], { id }: ReviewItem) =>
    list.some((item) => item.id === id);
  const keptItems = items.filter((item, index) => index === 0 || containsItem(leased, item));
  const seenItems = [...keptItems, ...undoStack.map((action) => action.item)];
  return [...keptItems, ...leased.filter((item) => !containsItem(seenItems, item))];
}
