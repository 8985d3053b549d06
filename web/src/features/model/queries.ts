import { useQuery } from "@tanstack/react-query";
import { POLLING_OPTIONS } from "@/analytics/queries";
import { useScope } from "@/analytics/scope";
import { api, type Schemas, unwrapResponse } from "@/api/client";

export type Profiles = Schemas["Profiles"];
export type WinRateRow = Schemas["Showing"];

export function useProfiles(models: string[]) {
  const query = { ...useScope().query, model: models };
  return useQuery({
    queryKey: ["profiles", models, query],
    queryFn: () => unwrapResponse(api.GET("/api/v1/dashboard/profiles", { params: { query } })),
    refetchInterval: POLLING_OPTIONS.refetchInterval,
    // Keep the previous data while the filters change, but not when `models` changes.
    placeholderData: (previous) =>
      previous?.timeline.models.join("\0") === models.join("\0") ? previous : undefined,
    enabled: models.every(Boolean) && new Set(models).size === models.length,
  });
}
