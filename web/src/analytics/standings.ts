import i18next from "i18next";
import type { Schemas } from "@/api/client";
import { formatCount, formatNumber, formatPercent, type OptionalNumber } from "@/i18n/format";

export type Standing = Schemas["Standing"];

/** Returns the sorted names of the automatic scores in `standings`, with `combined` first. */
export function listScoreNames(standings: Standing[]): string[] {
  const names = [
    ...new Set(standings.flatMap((standing) => Object.keys(standing.scores ?? {}))),
  ].sort();
  return names.sort((a, b) => Number(b === "combined") - Number(a === "combined"));
}

export function formatScore(name: string, value: OptionalNumber): string {
  if (name === "length") return formatCount(value);
  if (name === "cost") return formatNumber(value, { maximumSignificantDigits: 3 });
  if (name === "latency")
    return formatNumber(value, { style: "unit", unit: "second", maximumSignificantDigits: 3 });
  return formatPercent(value);
}

export const translateScoreName = (name: string) =>
  i18next.t(`analytics:score.${name}`, { defaultValue: "{{name}}", name });

export const translateSourceName = (source: string) =>
  source === "human" || source === "assisted" ? i18next.t(`analytics:source.${source}`) : source;

/** Returns whether `standing` has at least one human vote or judge verdict. */
export const hasVotes = (standing: Standing) => standing.votes > 0 || Boolean(standing.judge_votes);
