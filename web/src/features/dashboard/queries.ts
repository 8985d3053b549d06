import { useQuery } from "@tanstack/react-query";
import { POLLING_OPTIONS } from "@/analytics/queries";
import { useScope } from "@/analytics/scope";
import { api, type Schemas, unwrapResponse } from "@/api/client";

export type Dashboard = Schemas["Dashboard"];

export function useDashboard(top: number) {
  const query = { ...useScope().query, top };
  return useQuery({
    queryKey: ["dashboard", "charts", query],
    queryFn: () => unwrapResponse(api.GET("/api/v1/dashboard", { params: { query } })),
    ...POLLING_OPTIONS,
  });
}

/** Fetches online Elo ratings once `enabled`. It keeps no placeholder data from earlier filters. */
export function useOnlineElo(enabled: boolean) {
  const { query } = useScope();
  return useQuery({
    queryKey: ["dashboard", "elo", query],
    queryFn: () => unwrapResponse(api.GET("/api/v1/dashboard/elo", { params: { query } })),
    refetchInterval: POLLING_OPTIONS.refetchInterval,
    enabled,
  });
}

export function useStyleControlledStandings(enabled: boolean) {
  const { query } = useScope();
  return useQuery({
    queryKey: ["dashboard", "style", query],
    queryFn: () => unwrapResponse(api.GET("/api/v1/dashboard/style", { params: { query } })),
    refetchInterval: POLLING_OPTIONS.refetchInterval,
    enabled,
  });
}

export function useCategoryLeaderboards(enabled: boolean) {
  const { query } = useScope();
  return useQuery({
    queryKey: ["dashboard", "categories", query],
    queryFn: () => unwrapResponse(api.GET("/api/v1/dashboard/categories", { params: { query } })),
    ...POLLING_OPTIONS,
    enabled,
  });
}
