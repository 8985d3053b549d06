import { useSyncExternalStore } from "react";

export type Theme = "light" | "dark";

const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();

function getTheme(): Theme {
  const storedTheme = localStorage.getItem("theme") as Theme | null;
  return storedTheme ?? (darkSchemeQuery.matches ? "dark" : "light");
}

function applyTheme() {
  document.documentElement.dataset.theme = getTheme();
  for (const listener of listeners) listener();
}

function subscribeToTheme(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function setTheme(theme: Theme) {
  localStorage.setItem("theme", theme);
  applyTheme();
}

/** Returns the theme stored in `localStorage`, or the system theme if none is stored. */
export function useTheme(): Theme {
  return useSyncExternalStore(subscribeToTheme, getTheme);
}

darkSchemeQuery.addEventListener("change", applyTheme);
applyTheme();
