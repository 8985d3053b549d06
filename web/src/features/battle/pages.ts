import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  {
    path: "/",
    load: () => import("./StartPage"),
    nav: { label: "battle:nav", order: 10, isVisible: (arena) => arena.live },
  },
  { path: "/battle/:id", load: () => import("./BattlePage") },
] satisfies PageDefinition[];
