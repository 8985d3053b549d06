import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ApiError, api, type Schemas, unwrapResponse } from "@/api/client";
import { useArena } from "@/api/session";
import { useSearchParam } from "@/routing/useSearchParam";

export type Leaderboard = Schemas["Board"];

export const RATING_METHODS = ["bt", "elo", "style"] as const;

/** Returns the rating method, category and judge in the URL, with their setters. */
export function useLeaderboardParams() {
  const arena = useArena();
  const [requestedMethod, setMethod] = useSearchParam("board");
  const [category, setCategory] = useSearchParam("category");
  const [judge, setJudge] = useSearchParam("judge");
  const method = RATING_METHODS.find((candidate) => candidate === requestedMethod) ?? arena.board;
  return { method, setMethod, category, setCategory, judge, setJudge };
}

/**
 * Polls the leaderboard every second while the tab is visible. The browser handles ETag
 * revalidation.
 */
export function useLeaderboard() {
  const { method, category, judge } = useLeaderboardParams();
  return useQuery({
    queryKey: ["leaderboard", method, category, judge],
    queryFn: () =>
      unwrapResponse(
        api.GET("/api/v1/leaderboard", {
          params: {
            query: {
              method: method === "elo" ? "elo" : "bt",
              control: method === "style" ? ["style"] : undefined,
              category: category || undefined,
              judge: judge || undefined,
            },
          },
        }),
      ),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => (state.error instanceof ApiError && !state.data ? false : 1000),
  });
}
