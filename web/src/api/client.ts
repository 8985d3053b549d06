import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import type { ServerMessage } from "./messages";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** The members of an error response's body that the app reads. A proxy's response has none. */
interface ProblemDocument extends Partial<Pick<ServerMessage, "code" | "params">> {
  detail?: unknown;
}

/** An HTTP error response. `message` is the `detail` field of the problem document. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    detail: string,
    /** The `Retry-After` header of a 429 response, in seconds. */
    readonly retryAfter = 0,
    /** The stable identifier of the error, or an empty string if the response has none. */
    readonly code = "",
    readonly params: ServerMessage["params"] = {},
  ) {
    super(detail);
  }
}

/** Adds the current `arena` query parameter to `target`, a page or API URL, unless it has one. */
export function buildArenaUrl(target: string): string {
  const url = new URL(target, location.origin);
  const arena = new URLSearchParams(location.search).get("arena");
  if (arena && !url.searchParams.has("arena")) url.searchParams.set("arena", arena);
  return url.pathname + url.search + url.hash;
}

/**
 * The API client. It adds the current arena to each request. Pass its results to `unwrapResponse`.
 */
export const api = createClient<paths>({
  cache: "no-cache",
  Request: class extends Request {
    constructor(target: RequestInfo | URL, options?: RequestInit) {
      super(buildArenaUrl(String(target)), options);
    }
  },
});

/** Returns the response body of `request`, or throws an `ApiError` if the status is not 2xx. */
export async function unwrapResponse<T>(
  request: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const { data, error, response } = await request;
  if (response.ok) return data as T;
  const { detail, code, params } = (error ?? {}) as ProblemDocument;
  throw new ApiError(
    response.status,
    typeof detail === "string" ? detail : `HTTP ${response.status} ${response.statusText}`,
    Number(response.headers.get("Retry-After")),
    code,
    params,
  );
}

/**
 * Refetches the session after a 401, so that an expired or revoked token leads to the sign-in form.
 */
function invalidateSessionIfUnauthorized(error: Error) {
  if (error instanceof ApiError && error.status === 401) {
    queryClient.invalidateQueries({ queryKey: ["session"] }, { cancelRefetch: false });
  }
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: invalidateSessionIfUnauthorized }),
  mutationCache: new MutationCache({ onError: invalidateSessionIfUnauthorized }),
  defaultOptions: {
    // networkMode "always": a server on localhost is reachable while the browser is offline.
    queries: {
      networkMode: "always",
      retry: (failureCount, error) =>
        failureCount < 2 && !(error instanceof ApiError && error.status < 500),
    },
    mutations: { networkMode: "always" },
  },
});
