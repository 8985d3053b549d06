import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  {
    path: "/runs",
    load: () => import("./RunsPage"),
    role: "admin",
    nav: { label: "runs:nav", order: 60 },
  },
] satisfies PageDefinition[];
