import type { PageDefinition } from "@/routing/PageDefinition";

export const pages = Object.values(
  import.meta.glob<PageDefinition[]>("../features/*/pages.ts", { eager: true, import: "default" }),
).flat();
