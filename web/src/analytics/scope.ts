import { useSearchParams } from "react-router";
import { buildArenaUrl } from "@/api/client";

/** The URL query parameters that filter the votes of every chart and list. */
export const FILTER_PARAMS = ["since", "until", "category", "language", "tag", "judge"];

export type ParamChanges = Record<string, string | string[] | number | null | undefined>;

function applyParamChanges(
  searchParams: Iterable<[string, string]>,
  changes: ParamChanges,
): URLSearchParams {
  const nextParams = new URLSearchParams([...searchParams]);
  for (const [name, values] of Object.entries(changes)) {
    nextParams.delete(name);
    for (const value of [values].flat()) if (value) nextParams.append(name, String(value));
  }
  return nextParams;
}

/**
 * Returns the vote filters in the URL as an API `query`, with functions to read and update the URL.
 */
export function useScope() {
  const [searchParams, setSearchParams] = useSearchParams();
  const getParam = (name: string) => searchParams.get(name) || undefined;
  const filters = [...searchParams].filter(([name]) => FILTER_PARAMS.includes(name));
  /** Builds a URL for `path` with the current filters and `changes` applied. */
  const buildUrl = (path: string, changes: ParamChanges = {}) =>
    buildArenaUrl(`${path}?${applyParamChanges(filters, changes)}`);
  return {
    searchParams,
    getParam,
    buildUrl,
    isFiltered: filters.length > 0,
    query: {
      since: getParam("since"),
      until: getParam("until"),
      category: getParam("category"),
      language: getParam("language"),
      tag: searchParams.getAll("tag"),
      judge: getParam("judge"),
    },
    /** Applies `changes` to the URL. Pagination resets unless `changes` includes `start`. */
    setParams: (changes: ParamChanges) =>
      setSearchParams(
        applyParamChanges(new URLSearchParams(location.search), { start: null, ...changes }),
        {
          preventScrollReset: !("start" in changes),
          flushSync: true,
        },
      ),
  };
}

/**
 * Returns a function that builds `/battles` URLs for the votes rated on the leaderboard of
 * `source`.
 */
export function useBattlesUrlBuilder(source: string) {
  const { buildUrl } = useScope();
  return (changes: ParamChanges) =>
    buildUrl("/battles", { ...buildRatedVoteParams(source), ...changes });
}

/** Returns the query parameters that select the votes rated on the leaderboard of `source`. */
export function buildRatedVoteParams(source: string): ParamChanges {
  return { judge: source === "assisted" ? "human" : source, status: "rated" };
}

export type BattlesUrlBuilder = ReturnType<typeof useBattlesUrlBuilder>;
