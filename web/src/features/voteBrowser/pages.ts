import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  {
    path: "/battles",
    load: () => import("./VoteBrowserPage"),
    role: "admin",
    nav: { label: "voteBrowser:nav", order: 27 },
  },
  { path: "/battles/:position", load: () => import("./VoteDetailPage"), role: "admin" },
] satisfies PageDefinition[];
