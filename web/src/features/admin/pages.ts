import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  {
    path: "/admin",
    load: () => import("./AdminPage"),
    role: "admin",
    nav: { label: "admin:nav", order: 90 },
  },
] satisfies PageDefinition[];
