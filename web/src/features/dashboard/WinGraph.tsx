import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import type { BattlesUrlBuilder } from "@/analytics/scope";
import type { Schemas } from "@/api/client";
import { Chart } from "@/charts/Chart";
import { ChartCard } from "@/charts/ChartCard";
import chartsStyles from "@/charts/Charts.module.css";
import { usePalette } from "@/charts/palette";
import { formatCount, formatPercent, truncateMiddle } from "@/i18n/format";
import styles from "./Dashboard.module.css";

type Edge = Schemas["Network"]["edges"][number];

const getEdgeKind = (edge: Edge) => (edge.in_cycle ? "cycle" : edge.clear ? "clear" : "unclear");

/** Draws `network` as a directed graph in a circular layout, clockwise by rank from the top. */
export function WinGraph({
  network,
  buildBattlesUrl,
  wide,
}: {
  network: Schemas["Network"];
  buildBattlesUrl: BattlesUrlBuilder;
  wide: boolean;
}) {
  const { t } = useTranslation("dashboard");
  const { series, muted, faint } = usePalette();
  const { models, edges, cycles } = network;
  const isSmallGraph = models.length <= 6;
  const lineStyles = {
    clear: { color: series[0], width: 1.5, type: "solid" as const },
    unclear: { color: models.length > 30 ? faint : muted, width: 1, type: "dashed" as const },
    cycle: { color: series[1], width: 3, type: "solid" as const },
  };
  const buildPairUrl = (model?: string, opponent?: string) => buildBattlesUrl({ model, opponent });
  const maxHeight = isSmallGraph ? 340 : Math.max(600, 340 + models.length * 5.5);
  return (
    <ChartCard
      title={t("network.title")}
      hint={t("network.hint")}
      emptyMessage={!edges.length && t("network.empty")}
      wide={wide}
      getTable={() => ({
        headers: [
          t("network.winner"),
          t("network.loser"),
          t("network.lead"),
          t("analytics:winRate"),
          t("analytics:voteCount"),
        ],
        textColumnCount: 3,
        rows: edges.map((edge) => [
          edge.winner,
          edge.loser,
          t(`network.${getEdgeKind(edge)}`),
          formatPercent(edge.win_rate),
          { text: formatCount(edge.votes), to: buildPairUrl(edge.winner, edge.loser) },
        ]),
      })}
    >
      <div className={chartsStyles.legend}>
        {Object.entries(lineStyles).map(([kind, { color, width, type }]) => (
          <span key={kind}>
            <b style={{ borderTop: `${Math.ceil(width)}px ${type} ${color}` }} />
            {t(`network.${kind}`)}
          </span>
        ))}
      </div>
      <Chart
        label={t("network.title")}
        minWidth={models.length > 24 ? 290 + Math.round(models.length * 3.6) : undefined}
        height={(width) => Math.min(width, maxHeight)}
        buildOption={(palette, width) => {
          const size = Math.min(width, maxHeight);
          const labelWidth = isSmallGraph ? width / 17 : size < 450 ? 13 : 22;
          const radius = isSmallGraph
            ? Math.min(size / 2 - 36, width * (width < 450 ? 0.33 : 0.25))
            : size / 2 - labelWidth * 6.2 - 14;
          const fontSize = isSmallGraph ? 12 : models.length > 70 ? 10 : 11;
          const symbolSize = isSmallGraph ? 18 : models.length > 70 ? 7 : 10;
          return {
            grid: {
              left: width / 2 - radius,
              top: size / 2 - radius,
              width: 2 * radius,
              height: 2 * radius,
              outerBoundsMode: "none",
            },
            xAxis: { show: false, min: -1, max: 1 },
            yAxis: { show: false, min: -1, max: 1 },
            series: {
              type: "graph",
              coordinateSystem: "cartesian2d",
              symbolSize,
              edgeSymbol: ["none", "arrow"],
              edgeSymbolSize: isSmallGraph ? 11 : 7,
              emphasis: { focus: "adjacency" },
              itemStyle: { color: palette.text },
              data: models.map((model, index) => {
                const angle = (2 * Math.PI * index) / models.length;
                const [x, y] = [Math.sin(angle), Math.cos(angle)];
                const labelOffset = symbolSize / 2 + (isSmallGraph ? 12 : 5);
                const isCentered = isSmallGraph && (Math.abs(x) < 0.01 || width < 450);
                const isInCycle = cycles.some((cycle) => cycle.includes(model));
                return {
                  id: String(index),
                  value: [x, y],
                  itemStyle: isInCycle ? { color: lineStyles.cycle.color } : {},
                  label: {
                    show: true,
                    color: palette.text,
                    fontSize,
                    fontWeight: isInCycle ? 600 : 400,
                    position: isCentered
                      ? [symbolSize / 2, symbolSize / 2 - (y < -0.01 ? -labelOffset : labelOffset)]
                      : [symbolSize / 2 + x * labelOffset, symbolSize / 2 - y * labelOffset],
                    align: isCentered ? "center" : x > -0.001 ? "left" : "right",
                    verticalAlign: "middle",
                    rotate: isSmallGraph ? 0 : (x > -0.001 ? 90 : 270) - (angle * 180) / Math.PI,
                    formatter: () => truncateMiddle(model, labelWidth),
                  },
                  getDetails: () => ({ lines: [model], to: buildPairUrl(model) }),
                };
              }),
              links: edges
                .toSorted(
                  (a, b) => lineStyles[getEdgeKind(a)].width - lineStyles[getEdgeKind(b)].width,
                )
                .map((edge) => {
                  const [source, target] = [
                    models.indexOf(edge.winner),
                    models.indexOf(edge.loser),
                  ];
                  const arcFraction =
                    ((target - source + models.length) % models.length) / models.length;
                  // Edges curve towards the center, more strongly for nodes that are close on the
                  // circle.
                  const curveness = isSmallGraph
                    ? 0
                    : -Math.sign(0.5 - arcFraction) * Math.abs(1 - 2 * arcFraction) ** 3 * 0.9;
                  return {
                    source,
                    target,
                    lineStyle: { ...lineStyles[getEdgeKind(edge)], opacity: 0.9, curveness },
                    getDetails: () => ({
                      lines: [
                        t("network.beats", { first: edge.winner, second: edge.loser }),
                        t("charts:nameValue", {
                          name: t("analytics:winRate"),
                          value: formatPercent(edge.win_rate),
                        }),
                        t("analytics:votes", { count: edge.votes }),
                        t(`network.${getEdgeKind(edge)}`),
                      ],
                      to: buildPairUrl(edge.winner, edge.loser),
                    }),
                  };
                }),
            },
          };
        }}
      />
      <p className={styles.caption}>{t(cycles.length ? "network.cycles" : "network.noCycles")}</p>
      {cycles.length > 0 && (
        <ul className={styles.cycles}>
          {cycles.map((cycle) => (
            <li key={JSON.stringify(cycle)}>
              {cycle.map((model, index) => {
                const next = cycle[(index + 1) % cycle.length];
                return (
                  <span key={model}>
                    {model}{" "}
                    <Link
                      to={buildPairUrl(model, next)}
                      aria-label={t("network.beats", { first: model, second: next })}
                    >
                      {t("network.verb")}
                    </Link>{" "}
                  </span>
                );
              })}
              {cycle[0]}
            </li>
          ))}
        </ul>
      )}
    </ChartCard>
  );
}
