import type { EChartsOption } from "echarts";
import type { EChartsType } from "echarts/core";
import { useEffect, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import styles from "./Charts.module.css";
import { type Palette, usePalette } from "./palette";

/**
 * Returns a datum's tooltip `lines`, of which the first is the heading, and the URL opened on
 * click.
 */
export type DetailsGetter = () => { lines: string[]; to: string };

interface Props {
  label: string;
  /** Builds the ECharts option. Any datum may have a `getDetails` function. */
  buildOption: (palette: Palette, width: number) => EChartsOption;
  height: number | ((width: number) => number);
  /** The minimum width in pixels. A narrower container scrolls horizontally. */
  minWidth?: number;
  /** Renders to a canvas instead of SVG, for charts with thousands of marks. */
  canvas?: boolean;
}

const getMarkDetails = (mark: unknown) =>
  (mark as { data?: { getDetails?: DetailsGetter } }).data?.getDetails?.();

/**
 * The last width of each chart. It gives the height on first render, which scroll restoration
 * requires.
 */
const widthByLabel = new Map<string, number>();

export function Chart({ label, buildOption, height, minWidth, canvas = false }: Props) {
  const { t } = useTranslation("charts");
  const containerRef = useRef<HTMLDivElement>(null);
  const [echarts, setEcharts] = useState<typeof import("./echarts") | Error>();
  const [chart, setChart] = useState<EChartsType>();
  const [width, setWidth] = useState(widthByLabel.get(label) ?? 0);
  const palette = usePalette();
  const navigate = useNavigate();

  useEffect(() => {
    // ECharts measures labels only once, so wait for the fonts to load.
    document.fonts.ready.then(() => import("./echarts")).then(setEcharts, setEcharts);
    const observer = new ResizeObserver(([entry]) =>
      setWidth(Math.floor(entry?.contentRect.width ?? 0)),
    );
    observer.observe(containerRef.current as HTMLElement);
    return () => observer.disconnect();
  }, []);

  useEffect(() => {
    if (!echarts || echarts instanceof Error) return;
    const instance = echarts.init(containerRef.current, null, {
      renderer: canvas ? "canvas" : "svg",
      width: 1,
      height: 1,
    });
    setChart(instance);
    return () => {
      // Canvas rendering spans several frames, and only `clear` cancels the pending ones.
      instance.clear();
      instance.dispose();
    };
  }, [echarts, canvas]);

  const pixelHeight = typeof height === "number" ? height : height(width);
  useEffect(() => {
    if (!chart || chart.isDisposed() || !width) return;
    if (chart.getWidth() !== width || chart.getHeight() !== pixelHeight) {
      chart.clear();
      chart.resize({ width, height: pixelHeight });
    }
    chart.setOption(
      { ...buildBaseOption(palette), ...buildOption(palette, width) },
      { notMerge: true },
    );
    chart.off("click").on("click", (mark) => {
      const url = getMarkDetails(mark)?.to;
      if (url) navigate(url);
    });
  }, [chart, buildOption, palette, width, pixelHeight, navigate]);

  useEffect(() => {
    widthByLabel.set(label, width);
  }, [label, width]);

  if (echarts instanceof Error) throw echarts;
  return (
    <div className={styles.chartScroller} tabIndex={minWidth && width <= minWidth ? 0 : undefined}>
      <div
        ref={containerRef}
        className={styles.chart}
        role="img"
        aria-label={t("chartLabel", { label })}
        style={{ height: pixelHeight, minWidth }}
      />
    </div>
  );
}

function buildBaseOption(palette: Palette): EChartsOption {
  return {
    animation: false,
    textStyle: { fontFamily: palette.font },
    tooltip: {
      confine: true,
      transitionDuration: 0,
      className: styles.tooltip,
      backgroundColor: palette.surface,
      borderColor: palette.faint,
      textStyle: { color: palette.text, fontSize: 13 },
      // Return DOM elements rather than HTML strings, because model names are untrusted input.
      formatter: (mark) =>
        (getMarkDetails(mark)?.lines ?? []).map((line) =>
          Object.assign(document.createElement("p"), { textContent: line }),
        ),
    },
  };
}
