import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import { api, buildArenaUrl, queryClient, type Schemas, unwrapResponse } from "@/api/client";
import type { Winner } from "@/voting/VoteButtons";

export type Battle = Schemas["BattleView"];

const buildBattleParams = (id: string) => ({ params: { path: { battle_id: id } } });

const buildBattleQuery = (id: string) => ({
  queryKey: ["battle", id],
  queryFn: () => unwrapResponse(api.GET("/api/v1/battles/{battle_id}", buildBattleParams(id))),
  staleTime: 1000,
});

export const useBattle = (id: string) => useQuery(buildBattleQuery(id));

export const refreshBattle = (id: string) =>
  queryClient.invalidateQueries({ queryKey: ["battle", id] });

function useOpenBattle() {
  const navigate = useNavigate();
  return async (id: string) => {
    await queryClient.prefetchQuery(buildBattleQuery(id));
    await navigate(buildArenaUrl(`/battle/${id}`));
  };
}

export function useStartBattle() {
  const openBattle = useOpenBattle();
  return useMutation({
    mutationFn: (prompt: string) =>
      unwrapResponse(api.POST("/api/v1/battles", { body: { prompt } })),
    onSuccess: ({ id }) => openBattle(id),
  });
}

/**
 * Returns the actions on battle `id`. They share one mutation, which refetches the battle when it
 * settles.
 */
export function useBattleActions(id: string) {
  const openBattle = useOpenBattle();
  const { mutate, mutateAsync, isPending, error } = useMutation({
    mutationFn: (request: () => Promise<unknown>) => request(),
    onSettled: () => refreshBattle(id),
  });
  return {
    isPending,
    error,
    sendFollowUp: (prompt: string) =>
      mutateAsync(() =>
        unwrapResponse(
          api.POST("/api/v1/battles/{battle_id}/turns", {
            ...buildBattleParams(id),
            body: { prompt },
          }),
        ),
      ),
    stop: () =>
      mutate(() =>
        unwrapResponse(api.POST("/api/v1/battles/{battle_id}/stop", buildBattleParams(id))),
      ),
    regenerate: () =>
      mutate(async () => {
        const nextBattle = await unwrapResponse(
          api.POST("/api/v1/battles/{battle_id}/regenerate", buildBattleParams(id)),
        );
        if (nextBattle.id !== id) await openBattle(nextBattle.id);
      }),
    vote: (winner: Winner) =>
      mutate(() =>
        unwrapResponse(
          api.POST("/api/v1/battles/{battle_id}/vote", {
            ...buildBattleParams(id),
            body: { winner },
          }),
        ),
      ),
    withdraw: () =>
      mutate(() =>
        unwrapResponse(api.DELETE("/api/v1/battles/{battle_id}/vote", buildBattleParams(id))),
      ),
  };
}

export type BattleActions = ReturnType<typeof useBattleActions>;
