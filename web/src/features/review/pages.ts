import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  {
    path: "/review",
    load: () => import("./ReviewPage"),
    role: "expert",
    nav: { label: "review:nav", order: 30 },
  },
  { path: "/battle/stored", load: () => import("./StoredBattlePage") },
] satisfies PageDefinition[];
