import type { LineSeriesOption } from "echarts";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { buildCategoryAxis, buildValueAxis } from "@/charts/axes";
import { Chart } from "@/charts/Chart";
import { ChartCard } from "@/charts/ChartCard";
import { SHAPES } from "@/charts/palette";
import { formatPercent, formatWholePercent } from "@/i18n/format";
import type { BattlesUrlBuilder } from "./scope";

interface Props {
  /** Category names in descending order of vote count. */
  categories: string[];
  /** The models in the chart. The table view also lists `otherModels`. */
  focusedModels: string[];
  otherModels?: string[];
  getWinRate: (
    model: string,
    category: string,
  ) => { votes?: number; observed?: number | null } | undefined;
  legend: ReactNode;
  buildBattlesUrl: BattlesUrlBuilder;
}

const MAX_AXES = 12;

/**
 * Plots win rates by category. It uses polar line series, which support point clicks and missing
 * values.
 */
export function CategoryRadarChart({
  categories,
  focusedModels,
  otherModels = [],
  getWinRate,
  legend,
  buildBattlesUrl,
}: Props) {
  const { t } = useTranslation("analytics");
  const axisCategories = categories.slice(0, MAX_AXES);
  const hasEnoughAxes = axisCategories.length >= 3;
  return (
    <ChartCard
      title={t("radar.title")}
      hint={t("radar.hint")}
      emptyMessage={!axisCategories.length && t("radar.empty")}
      controls={hasEnoughAxes && legend}
      getTable={() => ({
        headers: [t("model"), ...categories],
        rows: [...new Set([...focusedModels, ...otherModels])].map((model) => [
          model,
          ...categories.map((category) => {
            const rate = getWinRate(model, category)?.observed;
            return rate == null
              ? formatPercent(rate)
              : { text: formatPercent(rate), to: buildBattlesUrl({ model, category }) };
          }),
        ]),
      })}
    >
      {hasEnoughAxes && (
        <Chart
          label={t("radar.title")}
          height={(width) => Math.min(380, width * 0.85)}
          buildOption={(palette, width) => {
            const rateAxis = buildValueAxis(palette, formatWholePercent);
            return {
              polar: { radius: Math.min(158, width / 2 - 76) },
              angleAxis: {
                ...buildCategoryAxis(palette, axisCategories, Math.max(12, width / 34)),
                boundaryGap: false,
                splitLine: { show: true, lineStyle: { color: palette.border } },
              },
              radiusAxis: {
                ...rateAxis,
                min: 0,
                splitNumber: 4,
                z: 1,
                axisLabel: {
                  ...rateAxis.axisLabel,
                  fontSize: 10,
                  showMinLabel: false,
                  showMaxLabel: false,
                },
              },
              series: focusedModels.map(
                (model, index): LineSeriesOption => ({
                  type: "line",
                  coordinateSystem: "polar",
                  color: palette.series[index],
                  symbol: SHAPES[index],
                  symbolSize: 8,
                  showAllSymbol: true,
                  emphasis: { focus: "series" },
                  data: [
                    ...axisCategories.entries(),
                    ...[...axisCategories.entries()].slice(0, 1),
                  ].map(([axisIndex, category]) => {
                    const { observed, votes } = getWinRate(model, category) ?? {};
                    return {
                      value: [observed ?? "-", axisIndex],
                      getDetails: () => ({
                        lines: [
                          model,
                          t("charts:nameValue", { name: category, value: formatPercent(observed) }),
                          t("votes", { count: votes }),
                        ],
                        to: buildBattlesUrl({ model, category }),
                      }),
                    };
                  }),
                }),
              ),
            };
          }}
        />
      )}
    </ChartCard>
  );
}
