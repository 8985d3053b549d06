import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  {
    path: "/dashboard",
    load: () => import("./DashboardPage"),
    nav: { label: "dashboard:nav", order: 25 },
  },
] satisfies PageDefinition[];
