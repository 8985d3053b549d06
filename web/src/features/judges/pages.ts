import type { PageDefinition } from "@/routing/PageDefinition";

export default [{ path: "/judges", load: () => import("./JudgesPage") }] satisfies PageDefinition[];
