import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  { path: "/model", load: () => import("./ModelPage") },
  { path: "/compare", load: () => import("./ComparePage") },
] satisfies PageDefinition[];
