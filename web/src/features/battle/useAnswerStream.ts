import { useEffect, useState } from "react";
import { ApiError, api, buildArenaUrl, unwrapResponse } from "@/api/client";
import { type Battle, refreshBattle } from "./queries";

const EMPTY_ANSWERS = { a: "", b: "" };
const RENDER_INTERVAL_MS = 50;
const RECONNECT_DELAY_MS = 1500;
const CLIENT_ERROR_DELAY_MS = 15_000;

/**
 * Returns the 4xx error of the stream of `battle_id`, or null. `EventSource` does not expose the
 * status.
 */
async function fetchStreamError(battle_id: string): Promise<ApiError | null> {
  try {
    const params = { path: { battle_id } };
    const request = api.GET("/api/v1/battles/{battle_id}/stream", { params, parseAs: "stream" });
    await (await unwrapResponse(request))?.cancel();
  } catch (error) {
    if (error instanceof ApiError && error.status < 500) return error;
  }
  return null;
}

/**
 * Streams the answers of the battle's last turn. The server replays the turn on each new
 * connection.
 */
export function useAnswerStream({ id, status, turns }: Battle) {
  const [text, setText] = useState(EMPTY_ANSWERS);
  const [disconnected, setDisconnected] = useState(false);
  const [streamError, setStreamError] = useState<ApiError | null>(null);
  const streamingTurnNumber = status === "answering" ? turns.length : 0;

  useEffect(() => {
    if (!streamingTurnNumber) return;
    let source: EventSource;
    let cancelled = false;
    let bufferedText = EMPTY_ANSWERS;
    let reconnectTimer: number | undefined;
    const renderTimer = setInterval(() => setText(bufferedText), RENDER_INTERVAL_MS);

    async function handleStreamEnd(event: Event) {
      const failedPermanently = source.readyState === EventSource.CLOSED;
      source.close();
      const clientError = failedPermanently ? await fetchStreamError(id) : null;
      if (cancelled) return;
      setStreamError(clientError);
      setDisconnected(!clientError && !(event instanceof MessageEvent));
      refreshBattle(id);
      // The effect cleanup cancels this timer if the refetched battle has finished.
      reconnectTimer = window.setTimeout(
        openStream,
        clientError ? CLIENT_ERROR_DELAY_MS : RECONNECT_DELAY_MS,
      );
    }

    function openStream() {
      source = new EventSource(buildArenaUrl(`/api/v1/battles/${id}/stream`));
      source.addEventListener("open", () => {
        bufferedText = EMPTY_ANSWERS;
        setDisconnected(false);
        setStreamError(null);
      });
      source.addEventListener("delta", ({ data }) => {
        const delta: { side: "a" | "b"; text: string } = JSON.parse(data);
        bufferedText = { ...bufferedText, [delta.side]: bufferedText[delta.side] + delta.text };
      });
      source.addEventListener("done", handleStreamEnd);
      source.addEventListener("error", handleStreamEnd);
    }

    openStream();
    return () => {
      cancelled = true;
      source.close();
      clearInterval(renderTimer);
      clearTimeout(reconnectTimer);
      setText(EMPTY_ANSWERS);
      setDisconnected(false);
      setStreamError(null);
    };
  }, [id, streamingTurnNumber]);

  return { text, disconnected, streamError };
}
