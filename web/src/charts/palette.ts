import { useMemo } from "react";
import { useTheme } from "@/styles/theme";

// Series colors follow Okabe and Ito, and series also differ in shape. Color scales run from orange
// to blue or from light to dark, so they are readable with red-green color blindness.
const COLORS = {
  light: {
    series: ["#0072b2", "#d55e00", "#009e73", "#b8608f", "#b98400", "#3b3833"],
    diverging: ["#a04a00", "#eca75b", "#e8e6e1", "#80b3d8", "#14558f"],
    sequential: ["#e9e3f2", "#b09fd0", "#45277a"],
  },
  dark: {
    series: ["#56b4e9", "#f08a3c", "#2fc49a", "#de93bd", "#f0e442", "#ece8df"],
    diverging: ["#f5ab58", "#94591f", "#45433e", "#2c6494", "#8cc6f5"],
    sequential: ["#37314a", "#6b559f", "#d9c9f7"],
  },
};

export const SHAPES = ["circle", "diamond", "rect", "triangle", "circle", "diamond"] as const;

export function usePalette() {
  const theme = useTheme();
  return useMemo(() => {
    const style = getComputedStyle(document.documentElement);
    const readCssVariable = (name: string) => style.getPropertyValue(`--${name}`).trim();
    return {
      ...COLORS[theme],
      text: readCssVariable("text"),
      muted: readCssVariable("muted"),
      border: readCssVariable("border"),
      faint: readCssVariable("border-strong"),
      surface: readCssVariable("surface"),
      font: readCssVariable("sans"),
    };
  }, [theme]);
}

export type Palette = ReturnType<typeof usePalette>;
