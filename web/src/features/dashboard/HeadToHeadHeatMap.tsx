import { useTranslation } from "react-i18next";
import type { BattlesUrlBuilder } from "@/analytics/scope";
import type { Schemas } from "@/api/client";
import { buildCategoryAxis } from "@/charts/axes";
import { Chart } from "@/charts/Chart";
import { ChartCard } from "@/charts/ChartCard";
import { formatCompact, formatCount, formatPercent, formatWholePercent } from "@/i18n/format";

interface Props {
  pairs: Schemas["HeadToHead"];
  kind: "observed" | "predicted" | "votes";
  buildBattlesUrl: BattlesUrlBuilder;
  wide: boolean;
}

const COLOR_SCALE_HEIGHT = 44;
const MIN_CELL_SIZE = 8;
const MAX_CELL_SIZE = 96;

const listCells = (matrix: (number | null)[][]) =>
  matrix.flatMap((values, row) =>
    values.flatMap((value, column) => (value === null ? [] : [{ row, column, value }])),
  );

/**
 * A heat map of the `kind` matrix in `pairs`. Each cell is the row's model against the column's.
 */
export function HeadToHeadHeatMap({ pairs, kind, buildBattlesUrl, wide }: Props) {
  const { t } = useTranslation("dashboard");
  const { models } = pairs;
  const showsCounts = kind === "votes";
  const getCell = (matrix: (number | null)[][], row: number, column: number) =>
    matrix[row]?.[column] ?? null;
  const getValue = (row: number, column: number) =>
    showsCounts ? getCell(pairs.votes, row, column) || null : getCell(pairs[kind], row, column);
  const buildPairUrl = (row: number, column: number) =>
    buildBattlesUrl({ model: models[row], opponent: models[column] });
  const cells = listCells(pairs[kind]).filter(({ row, column }) => getValue(row, column) !== null);
  // Both win rate maps use one color scale, which ignores observed pairs with under 30 votes.
  const maxDeviation = listCells(pairs.predicted)
    .concat(
      listCells(pairs.observed).filter(
        ({ row, column }) => (getCell(pairs.votes, row, column) ?? 0) >= 30,
      ),
    )
    .reduce((maximum, { value }) => Math.max(maximum, Math.abs(value - 0.5)), 0.15);
  const scaleRadius = Math.ceil(maxDeviation * 10) / 10;
  const maxValue = cells.reduce((maximum, { value }) => Math.max(maximum, value), 1);
  const normalizeValue = (value: number) =>
    showsCounts ? Math.sqrt(value / maxValue) : 0.5 + (value - 0.5) / scaleRadius / 2;

  function computeLayout(width: number) {
    const maxNameWidth = Math.max(
      ...models.map((name) => name.length + (name.match(/[\u2e80-\uffff]/g)?.length ?? 0)),
    );
    const labelWidth = Math.min(maxNameWidth, width < 450 ? 15 : models.length > 100 ? 21 : 24);
    const fontSize = Math.max(
      8,
      Math.min(models.length > 12 ? 10.5 : 12, (width - 150) / models.length),
    );
    const margin = Math.round(labelWidth * fontSize * 0.6) + 14;
    const cellSize = Math.min(MAX_CELL_SIZE, Math.floor((width - margin - 2) / models.length));
    // Column labels are horizontal if they fit the cell width, on two lines for cells of 80 px or
    // more.
    const horizontalLabels =
      labelWidth * fontSize * 0.6 < (cellSize < 80 ? cellSize : 2 * cellSize);
    return {
      labelWidth,
      fontSize,
      margin,
      cellSize,
      horizontalLabels,
      top: horizontalLabels ? 40 : margin,
      gridSize: cellSize * models.length,
    };
  }

  const getDetails = (row: number, column: number) => () => {
    const [votes, won, lost] = [
      getCell(pairs.votes, row, column) ?? 0,
      getCell(pairs.wins, row, column) ?? 0,
      getCell(pairs.wins, column, row) ?? 0,
    ];
    return {
      lines: [
        t("versus", { first: models[row], second: models[column] }),
        t("charts:nameValue", {
          name: t("analytics:observed"),
          value: formatPercent(getCell(pairs.observed, row, column)),
        }),
        t("charts:nameValue", {
          name: t("analytics:predicted"),
          value: formatPercent(getCell(pairs.predicted, row, column)),
        }),
        t("analytics:record", {
          won: formatCount(won),
          lost: formatCount(lost),
          tied: formatCount(votes - won - lost),
        }),
      ],
      to: buildPairUrl(row, column),
    };
  };

  return (
    <ChartCard
      title={t(`heatMap.${kind}.title`)}
      hint={t(`heatMap.${kind}.hint`)}
      emptyMessage={!cells.length && t("heatMap.empty")}
      wide={wide}
      getTable={() => ({
        headers: [t("analytics:model"), ...models],
        rows: models.map((model, row) => [
          model,
          ...models.map((_, column) => {
            const value = getValue(row, column);
            return value === null
              ? ""
              : {
                  text: (showsCounts ? formatCount : formatPercent)(value),
                  to: buildPairUrl(row, column),
                };
          }),
        ]),
      })}
    >
      <Chart
        label={t(`heatMap.${kind}.title`)}
        canvas={models.length > 30}
        minWidth={
          models.length * (models.length > 100 ? MIN_CELL_SIZE : 11) +
          (models.length > 30 ? 120 : 112)
        }
        height={(width) =>
          Math.max(0, computeLayout(width).top + computeLayout(width).gridSize + COLOR_SCALE_HEIGHT)
        }
        buildOption={(palette, width) => {
          const { labelWidth, fontSize, margin, cellSize, horizontalLabels, top, gridSize } =
            computeLayout(width);
          const modelAxis = buildCategoryAxis(palette, models, labelWidth, fontSize);
          const left = Math.max(
            margin,
            (width - gridSize + margin) / 2 - (cellSize === MAX_CELL_SIZE ? margin / 4 : 0),
          );
          return {
            grid: { left, top, width: gridSize, height: gridSize, outerBoundsMode: "none" },
            xAxis: {
              ...modelAxis,
              position: "top",
              axisLabel: {
                ...modelAxis.axisLabel,
                ...(horizontalLabels
                  ? { width: cellSize - 4, overflow: "break", lineHeight: 15 }
                  : { rotate: 90 }),
              },
            },
            yAxis: { ...modelAxis, inverse: true },
            visualMap: {
              min: 0,
              max: 1,
              orient: "horizontal",
              right: Math.max(0, width - left - gridSize - 8),
              bottom: 0,
              itemWidth: 10,
              itemHeight: 140,
              hoverLink: false,
              text: showsCounts
                ? [formatCount(maxValue), "0"]
                : [1, -1].map(
                    (sign) =>
                      (scaleRadius < 0.5 ? (sign > 0 ? "≥ " : "≤ ") : "") +
                      formatWholePercent(0.5 + sign * scaleRadius),
                  ),
              textStyle: { color: palette.muted },
              inRange: { color: showsCounts ? palette.sequential : palette.diverging },
            },
            series: {
              type: "heatmap",
              progressive: 0,
              itemStyle: { borderColor: palette.surface, borderWidth: cellSize > 14 ? 1 : 0.5 },
              emphasis: { itemStyle: { borderColor: palette.text, borderWidth: 1.5 } },
              data: cells.map(({ row, column, value }) => ({
                value: [column, row, Math.min(1, Math.max(0, normalizeValue(value)))],
                getDetails: getDetails(row, column),
                ...(cellSize >= (showsCounts ? 30 : 19) && {
                  label: {
                    show: true,
                    fontSize: Math.min(14, Math.floor(cellSize / (showsCounts ? 3.1 : 2.1))),
                    color:
                      (showsCounts
                        ? normalizeValue(value)
                        : Math.abs(2 * normalizeValue(value) - 1)) > 0.72
                        ? palette.surface
                        : palette.text,
                    formatter: () =>
                      showsCounts
                        ? formatCompact(value)
                        : cellSize > 44
                          ? formatWholePercent(value)
                          : String(Math.round(value * 100)),
                  },
                }),
              })),
            },
          };
        }}
      />
    </ChartCard>
  );
}
