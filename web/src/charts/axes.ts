import { truncateMiddle } from "@/i18n/format";
import type { Palette } from "./palette";

/** Grid margins that ECharts expands to fit the axis labels. */
export const GRID = { left: 4, right: 16, top: 12, bottom: 4, outerBoundsMode: "same" } as const;

export function buildValueAxis(
  palette: Palette,
  formatter: (value: number) => string,
  name?: string,
) {
  return {
    type: "value" as const,
    scale: true,
    name,
    nameLocation: "middle" as const,
    nameGap: 28,
    nameTextStyle: { color: palette.muted },
    axisLine: { show: false },
    axisTick: { show: false },
    axisLabel: { color: palette.muted, formatter, hideOverlap: true },
    splitLine: { lineStyle: { color: palette.border } },
  };
}

/**
 * Builds a category axis over indices, with `names` only as labels, so that ECharts never parses a
 * name.
 */
export function buildCategoryAxis(
  palette: Palette,
  names: string[],
  labelWidth: number,
  fontSize = 12,
) {
  return {
    type: "category" as const,
    data: names.map((_, index) => String(index)),
    axisLine: { show: false },
    axisTick: { show: false },
    axisLabel: {
      color: palette.text,
      fontSize,
      interval: 0,
      formatter: (index: string) => truncateMiddle(names[Number(index)] ?? "", labelWidth),
    },
  };
}
