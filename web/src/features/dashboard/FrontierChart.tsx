import { useTranslation } from "react-i18next";
import { type BattlesUrlBuilder, useScope } from "@/analytics/scope";
import { formatScore, translateScoreName } from "@/analytics/standings";
import { buildValueAxis, GRID } from "@/charts/axes";
import { Chart } from "@/charts/Chart";
import { ChartCard } from "@/charts/ChartCard";
import { SegmentedControl } from "@/components/SegmentedControl";
import { formatInterval, formatRating, truncateMiddle } from "@/i18n/format";
import type { Dashboard } from "./queries";

const layOutLabel = ({ labelRect }: { labelRect: { x: number } }) => ({
  hideOverlap: true,
  dx: Math.max(0, 44 - labelRect.x),
});

/**
 * Plots rating against cost or latency for all models, since a low-ranked one can be
 * Pareto-optimal.
 */
export function FrontierChart({
  frontiers,
  buildBattlesUrl,
}: {
  frontiers: Dashboard["frontiers"];
  buildBattlesUrl: BattlesUrlBuilder;
}) {
  const { t } = useTranslation("dashboard");
  const { getParam, setParams } = useScope();
  const metrics = Object.keys(frontiers).filter((name) => frontiers[name]?.length);
  const metric = metrics.find((name) => name === getParam("against")) ?? metrics[0] ?? "cost";
  const dataPoints = frontiers[metric] ?? [];
  const [minAmount, maxAmount] = [dataPoints[0]?.amount ?? 0, dataPoints.at(-1)?.amount ?? 0];
  const formatAmount = (amount: number) => formatScore(metric, amount);
  const buildDatum = ({
    model,
    amount,
    rating,
    lower,
    upper,
    on_frontier,
  }: (typeof dataPoints)[number]) => ({
    value: [amount, rating],
    label: { formatter: () => truncateMiddle(model, 20) },
    getDetails: () => ({
      lines: [
        model,
        t("charts:nameValue", {
          name: t("analytics:rating"),
          value: `${formatRating(rating)} (${formatInterval(lower, upper)})`,
        }),
        t("charts:nameValue", { name: translateScoreName(metric), value: formatAmount(amount) }),
        ...(on_frontier ? [t("frontier.on")] : []),
      ],
      to: buildBattlesUrl({ model }),
    }),
  });
  return (
    <ChartCard
      title={t("frontier.title")}
      hint={t("frontier.hint")}
      emptyMessage={!dataPoints.length && t("frontier.empty")}
      controls={
        metrics.length > 1 && (
          <div>
            <SegmentedControl
              label={t("frontier.against")}
              options={metrics.map((value) => ({ value, label: translateScoreName(value) }))}
              value={metric}
              onChange={(against) => setParams({ against })}
            />
          </div>
        )
      }
      getTable={() => ({
        headers: [
          t("analytics:model"),
          translateScoreName(metric),
          t("analytics:rating"),
          t("analytics:interval"),
          t("frontier.on"),
        ],
        rows: dataPoints.map((point) => [
          { text: point.model, to: buildBattlesUrl({ model: point.model }) },
          formatAmount(point.amount),
          formatRating(point.rating),
          formatInterval(point.lower, point.upper),
          point.on_frontier ? t("yes") : "",
        ]),
      })}
    >
      <Chart
        label={t("frontier.title")}
        height={360}
        buildOption={(palette, width) => ({
          grid: { ...GRID, top: 24, right: 44 },
          xAxis: {
            ...buildValueAxis(palette, formatAmount, t(`frontier.${metric}`)),
            splitNumber: width < 450 ? 3 : 5,
            type: minAmount > 0 && maxAmount > 8 * minAmount ? "log" : "value",
          } as object,
          yAxis: { ...buildValueAxis(palette, formatRating), boundaryGap: ["8%", "4%"] },
          series: [
            {
              type: "line",
              step: "end",
              z: 3,
              color: palette.series[0],
              symbol: "diamond",
              symbolSize: 12,
              label: {
                show: true,
                position: "top",
                color: palette.text,
                fontSize: 11,
                textBorderColor: palette.surface,
                textBorderWidth: 3,
              },
              labelLayout: layOutLabel,
              data: dataPoints.filter((point) => point.on_frontier).map(buildDatum),
            },
            {
              type: "scatter",
              color: palette.muted,
              symbolSize: 7,
              itemStyle: { opacity: 0.55 },
              label: {
                show: dataPoints.length <= 12,
                position: "bottom",
                color: palette.muted,
                fontSize: 11,
                opacity: 1,
              },
              labelLayout: layOutLabel,
              data: dataPoints.filter((point) => !point.on_frontier).map(buildDatum),
            },
          ],
        })}
      />
    </ChartCard>
  );
}
