import i18next from "i18next";

export type OptionalNumber = number | null | undefined;

const MISSING_VALUE = "–";

export function formatNumber(value: OptionalNumber, options?: Intl.NumberFormatOptions): string {
  return value == null ? MISSING_VALUE : value.toLocaleString(i18next.language, options);
}

export const formatCount = (value: OptionalNumber) =>
  formatNumber(value, { maximumFractionDigits: 0 });
export const formatCompact = (value: OptionalNumber) =>
  formatNumber(value, { notation: "compact" });
export const formatRating = (value: OptionalNumber) =>
  value == null ? MISSING_VALUE : String(Math.round(value));
export const formatSigned = (value: OptionalNumber) =>
  formatNumber(value, { maximumFractionDigits: 0, signDisplay: "exceptZero" });
export const formatPercent = (value: OptionalNumber) =>
  formatNumber(value, { style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const formatWholePercent = (value: OptionalNumber) =>
  formatNumber(value, { style: "percent" });
export const formatInterval = (lower: OptionalNumber, upper: OptionalNumber) =>
  lower == null ? MISSING_VALUE : `${formatRating(lower)} – ${formatRating(upper)}`;

export const formatDateTime = (time: string | number) =>
  new Date(time).toLocaleString(i18next.language, { dateStyle: "medium", timeStyle: "short" });

/**
 * Truncates `name` to `maxWidth` Latin character widths, keeping both ends. A CJK character counts
 * as 1.8.
 */
export function truncateMiddle(name: string, maxWidth: number): string {
  const characters = [...name.replace(/\s+/g, " ")];
  const width = characters.reduce((sum, character) => sum + (character >= "\u2e80" ? 1.8 : 1), 0);
  if (width <= maxWidth) return characters.join("");
  const prefixLength = Math.max(2, Math.floor((characters.length * maxWidth) / width / 2));
  return `${characters.slice(0, prefixLength).join("")}…${characters.slice(1 - prefixLength).join("")}`;
}

export const formatDecimal = (value: OptionalNumber) =>
  formatNumber(value, { maximumFractionDigits: 4 });

/** Joins the non-empty `details` with middle dots. */
export const joinDetails = (details: (string | false | null | undefined)[]) =>
  details.filter(Boolean).join(" · ");
