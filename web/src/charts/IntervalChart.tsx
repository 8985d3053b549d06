import type { CustomSeriesOption } from "echarts";
import { buildCategoryAxis, buildValueAxis, GRID } from "./axes";
import { Chart, type DetailsGetter } from "./Chart";
import { Legend } from "./Legend";
import { SHAPES } from "./palette";

/** A point at `value`, with an optional interval from `lower` to `upper`. */
export interface Mark {
  row: number;
  value: number;
  lower?: number | null;
  upper?: number | null;
  faint?: boolean;
  getDetails: DetailsGetter;
}

interface Props {
  label: string;
  rows: string[];
  /** A series without marks is hidden, and the other series keep their colors. */
  series: { name: string; marks: Mark[] }[];
  formatValue: (value: number) => string;
  /** Draws all series on the same line of each row. */
  overlaid?: boolean;
  /** Reserves space for empty series, which prevents a layout shift when their data loads. */
  reserveAllLanes?: boolean;
}

const SHAPE_PATHS: Record<string, string> = {
  circle: "M0 1A1 1 0 0 1 1 0A1 1 0 0 1 2 1A1 1 0 0 1 1 2A1 1 0 0 1 0 1Z",
  diamond: "M1 0L2 1L1 2L0 1Z",
  rect: "M0 0H2V2H0Z",
};

/** A dot-and-interval chart with one row per name in `rows` and one mark per series. */
export function IntervalChart({
  label,
  rows,
  series,
  formatValue,
  overlaid = false,
  reserveAllLanes = false,
}: Props) {
  const nonEmptySeries = series.filter(({ marks }) => marks.length);
  const laneCount = overlaid ? 1 : (reserveAllLanes ? series : nonEmptySeries).length;
  const rowHeight = Math.max(11 + laneCount * 7, Math.min(64, 300 / rows.length));
  const laneGap = overlaid ? 0 : rowHeight > 40 ? 12 : 7;
  // Faint marks have few votes and wide intervals, so their bounds do not extend the axis range.
  const allMarks = nonEmptySeries.flatMap(({ marks }) => marks);
  const hasConfidentMark = allMarks.some(({ faint }) => !faint);
  const endpoints = allMarks.flatMap(({ value, lower, upper, faint }) =>
    faint && hasConfidentMark ? [value] : [value, lower ?? value, upper ?? value],
  );
  const [minValue, maxValue] = [Math.min(...endpoints), Math.max(...endpoints)];
  return (
    <>
      <Legend names={series.map(({ name, marks }) => (marks.length ? name : null))} />
      <Chart
        label={label}
        height={Math.round(rows.length * rowHeight) + (rows.length > 25 ? 64 : 40)}
        buildOption={(palette, width) => {
          const axis = {
            ...buildValueAxis(palette, formatValue),
            splitNumber: width < 500 ? 3 : 6,
          };
          const axisPositions =
            rows.length > 25 ? (["bottom", "top"] as const) : (["bottom"] as const);
          return {
            grid: GRID,
            xAxis: axisPositions.map((position) => ({ ...axis, position })),
            yAxis: {
              ...buildCategoryAxis(palette, rows, Math.min(36, width / 19)),
              inverse: true,
              splitArea: {
                show: laneCount > 1 || rows.length > 25,
                areaStyle: { color: [`${palette.border}55`, "transparent"] },
              },
            },
            series: [
              ...axisPositions.map((_, xAxisIndex) => ({
                type: "scatter" as const,
                xAxisIndex,
                symbolSize: 0,
                silent: true,
                data: [minValue, maxValue].map((endpoint) => [endpoint, 0]),
              })),
              ...series.map(
                (currentSeries, seriesIndex): CustomSeriesOption => ({
                  type: "custom",
                  encode: { x: 0, y: 1 },
                  data: currentSeries.marks.map(({ row, value, getDetails }) => ({
                    value: [value, row],
                    getDetails,
                  })),
                  renderItem: ({ dataIndex }, { coord }) => {
                    const { row, value, lower, upper, faint } = currentSeries.marks[
                      dataIndex
                    ] as Mark;
                    const [x = 0, centerY = 0] = coord([value, row]);
                    const [x1, x2] = [lower, upper].map(
                      (endpoint) =>
                        coord([Math.min(maxValue, Math.max(minValue, endpoint ?? value)), row])[0],
                    );
                    const y =
                      centerY +
                      (nonEmptySeries.indexOf(currentSeries) - (nonEmptySeries.length - 1) / 2) *
                        laneGap;
                    const [color, opacity] = [palette.series[seriesIndex], faint ? 0.45 : 1];
                    const shape = SHAPES[seriesIndex] ?? "circle";
                    const size = shape === "rect" ? 7 : shape === "diamond" ? 10 : 9;
                    return {
                      type: "group",
                      children: [
                        {
                          type: "line",
                          shape: { x1, x2, y1: y, y2: y },
                          style: { stroke: color, lineWidth: 2, opacity: opacity * 0.6 },
                        },
                        {
                          type: "path",
                          // ECharts reads a path's `shape` only once, so the position must be set
                          // outside it.
                          x: x - size / 2,
                          y: y - size / 2,
                          shape: { d: SHAPE_PATHS[shape], x: 0, y: 0, width: size, height: size },
                          style: { fill: color, opacity },
                        },
                      ],
                    };
                  },
                }),
              ),
            ],
          };
        }}
      />
    </>
  );
}
