import type { LineSeriesOption } from "echarts";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import type { Schemas } from "@/api/client";
import { buildValueAxis, GRID } from "@/charts/axes";
import { Chart } from "@/charts/Chart";
import { ChartCard } from "@/charts/ChartCard";
import { SHAPES } from "@/charts/palette";
import { formatCompact, formatDateTime, formatRating } from "@/i18n/format";
import type { BattlesUrlBuilder } from "./scope";

interface Props {
  timeline: Schemas["Timeline"];
  /** The models drawn in color. `otherModels` are drawn in gray. */
  focusedModels: string[];
  otherModels?: string[];
  legend?: ReactNode;
  buildBattlesUrl: BattlesUrlBuilder;
  wide?: boolean;
  height?: number;
}

const DAY_MS = 86_400_000;

/**
 * Plots the ratings in `timeline` against time, or against the vote count if votes have no dates.
 */
export function RatingHistoryChart({
  timeline,
  focusedModels,
  otherModels = [],
  legend,
  buildBattlesUrl,
  wide,
  height = 340,
}: Props) {
  const { t, i18n } = useTranslation("analytics");
  const hasDates = timeline.axis === "time";
  const steps = hasDates ? timeline.times.map(Date.parse) : timeline.votes;
  const models = [...new Set([...focusedModels, ...otherModels])];
  const getRatings = (model: string) => timeline.ratings[timeline.models.indexOf(model)] ?? [];
  const formatStep = (step: number) =>
    hasDates ? formatDateTime(step) : t("history.after", { count: step });
  const buildStepUrl = (model: string, step: number) =>
    buildBattlesUrl({
      model,
      ...(hasDates ? { until: new Date(step + 1).toJSON() } : { first: step }),
    });
  const durationMs = (steps.at(-1) ?? 0) - (steps[0] ?? 0);
  const dateFormat: Intl.DateTimeFormatOptions =
    durationMs > 500 * DAY_MS
      ? { year: "numeric", month: "short" }
      : durationMs > 4 * DAY_MS
        ? { month: "short", day: "numeric" }
        : durationMs > DAY_MS
          ? { month: "short", day: "numeric", hour: "numeric" }
          : { timeStyle: durationMs > 600_000 ? "short" : "medium" };
  const hasData = models.some((model) => getRatings(model).some((rating) => rating !== null));
  return (
    <ChartCard
      title={t("history.title")}
      hint={t(hasDates ? "history.hint" : "history.undated")}
      emptyMessage={
        !hasData &&
        t(timeline.axis || !timeline.models.length ? "history.tooFewVotes" : "history.totals")
      }
      controls={hasData && legend}
      wide={wide}
      getTable={() => ({
        headers: [t("model"), ...steps.map(formatStep)],
        rows: models.map((model) => [
          model,
          ...steps.map((step, stepIndex) => {
            const rating = getRatings(model)[stepIndex];
            return rating == null
              ? formatRating(rating)
              : { text: formatRating(rating), to: buildStepUrl(model, step) };
          }),
        ]),
      })}
    >
      <Chart
        label={t("history.title")}
        height={height}
        buildOption={(palette, width) => ({
          grid: GRID,
          xAxis: {
            ...buildValueAxis(palette, formatCompact, t("voteCount")),
            splitLine: { show: false },
            splitNumber: Math.max(2, Math.round(width / 130)),
            ...(hasDates &&
              buildValueAxis(palette, (time) =>
                new Date(time).toLocaleString(i18n.language, dateFormat),
              )),
            type: hasDates ? "time" : "value",
          } as object,
          yAxis: buildValueAxis(palette, formatRating),
          series: models.map((model): LineSeriesOption => {
            const colorIndex = focusedModels.indexOf(model);
            const color = palette.series[colorIndex] ?? palette.faint;
            return {
              type: "line",
              z: colorIndex < 0 ? 2 : 3,
              color,
              symbol: SHAPES[colorIndex] ?? "circle",
              symbolSize: colorIndex < 0 ? 3 : 7,
              itemStyle: { opacity: colorIndex < 0 ? 0.4 : 1 },
              lineStyle: { width: colorIndex < 0 ? 1 : 2, opacity: colorIndex < 0 ? 0.6 : 1 },
              emphasis: {
                lineStyle: {
                  width: 2.5,
                  opacity: 1,
                  color: palette.series[colorIndex] ?? palette.text,
                },
              },
              data: steps.map((step, stepIndex) => ({
                value: [step, getRatings(model)[stepIndex] ?? "-"],
                getDetails: () => ({
                  lines: [
                    model,
                    t("charts:nameValue", {
                      name: t("rating"),
                      value: formatRating(getRatings(model)[stepIndex]),
                    }),
                    formatStep(step),
                  ],
                  to: buildStepUrl(model, step),
                }),
              })),
            };
          }),
        })}
      />
    </ChartCard>
  );
}
