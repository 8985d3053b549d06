import { Link, type LinkProps } from "react-router";
import { buildArenaUrl } from "@/api/client";

/** An internal link that preserves the `arena` query parameter. */
export function ArenaLink({ to, ...linkProps }: LinkProps & { to: string }) {
  return <Link to={buildArenaUrl(to)} {...linkProps} />;
}

/** Links the model `name` to its profile page. */
export function ModelLink({ name }: { name: string }) {
  return <ArenaLink to={`/model?${new URLSearchParams({ name })}`}>{name}</ArenaLink>;
}
