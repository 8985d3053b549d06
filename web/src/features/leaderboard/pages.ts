import type { PageDefinition } from "@/routing/PageDefinition";

export default [
  {
    path: "/leaderboard",
    load: () => import("./LeaderboardPage"),
    nav: { label: "leaderboard:nav", order: 20 },
  },
] satisfies PageDefinition[];
