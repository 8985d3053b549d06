import type { ComponentType } from "react";
import type { Arena, Role } from "@/api/session";

/**
 * A route and its navigation entry. `features/NAME/pages.ts` exports a list of these by default.
 */
export interface PageDefinition {
  /** A React Router path, such as `/battle/:id`. */
  path: string;
  load: () => Promise<{ default: ComponentType }>;
  /** The minimum role required, `voter` by default. `anyone` requires no sign-in. */
  role?: Role | "anyone";
  /** An entry in the navigation bar. `label` is a translation key with its namespace. */
  nav?: { label: string; order: number; isVisible?: (arena: Arena) => boolean };
}
