import { useMutation, useQuery } from "@tanstack/react-query";
import { useSearchParams } from "react-router";
import { api, buildArenaUrl, type Schemas, unwrapResponse } from "./client";

export type Arena = Schemas["Session"]["arenas"][number];
export type Role = Arena["role"];

export const ROLES: Role[] = ["voter", "expert", "admin"];

/** Returns whether the user's role in `arena` is at least `role`. */
export function hasRole(arena: Arena | undefined, role: Role): boolean {
  return arena !== undefined && ROLES.indexOf(arena.role) >= ROLES.indexOf(role);
}

export function useSession() {
  return useQuery({
    queryKey: ["session"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/session")),
    staleTime: 30_000,
  });
}

const useArenaName = () => useSearchParams()[0].get("arena") ?? "main";

/** Returns the arena named in the URL, or undefined if the user has no access to it. */
export function useOptionalArena(): Arena | undefined {
  const name = useArenaName();
  return useSession().data?.arenas.find((arena) => arena.name === name);
}

/** Returns the current arena. Use it only below `AuthGuard`, which ensures that there is one. */
export function useArena(): Arena {
  return useOptionalArena() as Arena;
}

/**
 * Signs in with a token, then reloads the app so that no cached data carries over between users.
 */
export function useSignIn() {
  const name = useArenaName();
  return useMutation({
    mutationFn: (token: string) => unwrapResponse(api.POST("/api/v1/session", { body: { token } })),
    onSuccess: async ({ arenas }) => {
      if (!["/", "/join"].includes(location.pathname)) return location.reload();
      location.replace(
        buildArenaUrl(await fetchLandingPath(arenas.find((arena) => arena.name === name))),
      );
    },
  });
}

/** Returns `/review` for an expert in `arena` whose review queue has items, and `/` otherwise. */
async function fetchLandingPath(arena: Arena | undefined): Promise<string> {
  const queue = arena?.role === "expert" ? await api.GET("/api/v1/review") : undefined;
  return queue?.data?.left ? "/review" : "/";
}

export function useSignOut() {
  return useMutation({
    mutationFn: () => unwrapResponse(api.DELETE("/api/v1/session")),
    onSuccess: () => location.assign("/"),
  });
}
