import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { ChartCard } from "@/charts/ChartCard";
import { IntervalChart } from "@/charts/IntervalChart";
import { formatCount, formatPercent, formatWholePercent } from "@/i18n/format";
import type { WinRateRow } from "./queries";

interface Props {
  title: string;
  hint: string;
  emptyMessage: string;
  /** The header of the table's first column. */
  rowHeader: string;
  winRates: WinRateRow[];
  buildRowUrl: (name: string) => string;
  summary?: ReactNode;
}

export const MIN_CONFIDENT_VOTES = 10;
const MAX_CHART_ROWS = 20;

/**
 * Plots observed and predicted `winRates`. The chart includes the `MAX_CHART_ROWS` rows with most
 * votes.
 */
export function WinRateChart({
  title,
  hint,
  emptyMessage,
  rowHeader,
  winRates,
  buildRowUrl,
  summary,
}: Props) {
  const { t } = useTranslation("model");
  const mostVotedRows = winRates.toSorted((a, b) => b.votes - a.votes).slice(0, MAX_CHART_ROWS);
  const chartRows = winRates.filter((winRate) => mostVotedRows.includes(winRate));
  const series = (["observed", "predicted"] as const).map((kind) => ({
    name: t(`analytics:${kind}`),
    marks: chartRows.flatMap(({ name, votes, ...rates }, row) => {
      const value = rates[kind];
      const getDetails = () => ({
        lines: [
          name,
          t("charts:nameValue", {
            name: t("analytics:observed"),
            value: formatPercent(rates.observed),
          }),
          t("charts:nameValue", {
            name: t("analytics:predicted"),
            value: formatPercent(rates.predicted),
          }),
          t("analytics:votes", { count: votes }),
        ],
        to: buildRowUrl(name),
      });
      const bounds = kind === "observed" && { lower: rates.predicted, upper: value };
      return value === null
        ? []
        : [{ row, value, faint: votes < MIN_CONFIDENT_VOTES, getDetails, ...bounds }];
    }),
  }));
  return (
    <ChartCard
      title={title}
      hint={
        chartRows.length < winRates.length
          ? `${hint} ${t("truncated", { count: MAX_CHART_ROWS })}`
          : hint
      }
      emptyMessage={!winRates.length && emptyMessage}
      controls={summary}
      getTable={() => ({
        headers: [
          rowHeader,
          t("analytics:observed"),
          t("analytics:predicted"),
          t("analytics:voteCount"),
        ],
        rows: winRates.map(({ name, observed, predicted, votes }) => [
          name,
          formatPercent(observed),
          formatPercent(predicted),
          { text: formatCount(votes), to: buildRowUrl(name) },
        ]),
      })}
    >
      <IntervalChart
        label={title}
        rows={chartRows.map(({ name }) => name)}
        series={series}
        formatValue={formatWholePercent}
        overlaid
      />
    </ChartCard>
  );
}
