import type { ReactNode } from "react";
import styles from "./Model.module.css";

/** Displays each of `stats` as a card with a name, a value and an optional caption. */
export function StatCards({
  stats,
}: {
  stats: [name: string, figure: ReactNode, remark?: ReactNode][];
}) {
  return (
    <dl className={styles.statCards}>
      {stats.map(([name, value, caption]) => (
        <div key={name} className="card">
          <dt>{name}</dt>
          <dd>
            <strong>{value}</strong> {caption}
          </dd>
        </div>
      ))}
    </dl>
  );
}
