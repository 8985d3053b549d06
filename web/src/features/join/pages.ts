import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  { path: "/join", load: () => import("./JoinPage"), role: "anyone" },
] satisfies PageDefinition[];
