import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, unwrapResponse } from "@/api/client";

/** Query options that poll and keep the previous data visible while a request is pending. */
export const POLLING_OPTIONS = { refetchInterval: 4000, placeholderData: keepPreviousData };

export function useFilterChoices() {
  return useQuery({
    queryKey: ["dashboard", "choices"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/dashboard/choices")),
    refetchInterval: 15_000,
  });
}
