import { keepPreviousData, useInfiniteQuery, useMutation, useQuery } from "@tanstack/react-query";
import { api, queryClient, type Schemas, unwrapResponse } from "@/api/client";

export const ADMIN_MUTATION_KEY = ["admin"];

/**
 * Runs an admin request. The mutation succeeds only after all active queries have been refetched.
 */
export function useAdminMutation<Result>() {
  return useMutation({
    mutationKey: ADMIN_MUTATION_KEY,
    mutationFn: (request: () => Promise<Result>) => request(),
    onSuccess: () => queryClient.invalidateQueries(),
  });
}

export const useAdmissions = () =>
  useQuery({
    queryKey: ["admin", "admissions"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/admin/admissions")),
  });

export const useVoters = (search: string) =>
  useQuery({
    queryKey: ["admin", "voters", search],
    queryFn: () =>
      unwrapResponse(api.GET("/api/v1/admin/voters", { params: { query: { search } } })),
    placeholderData: keepPreviousData,
  });

export const useExclusions = (reason = "") =>
  useInfiniteQuery({
    queryKey: ["admin", "exclusions", reason],
    queryFn: ({ pageParam: before }) =>
      unwrapResponse(
        api.GET("/api/v1/admin/exclusions", { params: { query: { reason, before } } }),
      ),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => (page.more ? page.votes.at(-1)?.position : undefined),
    placeholderData: keepPreviousData,
  });

export const useDeadLetters = () =>
  useQuery({
    queryKey: ["admin", "deadLetters"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/admin/dead-letters")),
    refetchInterval: 5000,
  });

export const useModels = () =>
  useQuery({
    queryKey: ["admin", "models"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/admin/models")),
  });

export const useArenas = () =>
  useQuery({
    queryKey: ["admin", "arenas"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/admin/arenas")),
  });

export const revokeAdmission = (admission: string) =>
  unwrapResponse(
    api.DELETE("/api/v1/admin/admissions/{admission}", { params: { path: { admission } } }),
  );

export const setExclusion = (body: Schemas["ExclusionChange"]) =>
  unwrapResponse(api.POST("/api/v1/admin/exclusions", { body }));

/** Retries the task `task_id`, or all failed evaluations if it is null. */
export const retryDeadLetters = (task_id: string | null) =>
  unwrapResponse(api.POST("/api/v1/admin/dead-letters/retry", { body: { task_id } }));

export const updateModel = (name: string, body: Schemas["ModelChange"]) =>
  unwrapResponse(api.PATCH("/api/v1/admin/models/{name}", { params: { path: { name } }, body }));
