import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import styles from "./Charts.module.css";

/** Plain text, or a link to the URL `to`. */
export type Cell = string | { text: string; to: string };

export interface TableData {
  headers: string[];
  /** The first cell is the row header. Columns after the first `textColumnCount` are numeric. */
  rows: Cell[][];
  textColumnCount?: number;
}

export function DataTable({
  label,
  headers,
  rows,
  textColumnCount = 1,
}: TableData & { label: string }) {
  const { t } = useTranslation("charts");
  const getColumnClass = (column: number) => (column < textColumnCount ? undefined : "number");
  return (
    <section className={styles.tableScroller} aria-label={t("tableLabel", { label })} tabIndex={0}>
      <table className="table">
        <thead>
          <tr>
            {[...headers.entries()].map(([column, name]) => (
              <th key={column} scope="col" className={getColumnClass(column)}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {[...rows.entries()].map(([row, cells]) => (
            <tr key={row}>
              {[...cells.entries()].map(([column, cell]) => {
                const Tag = column ? "td" : "th";
                return (
                  <Tag
                    key={column}
                    scope={column ? undefined : "row"}
                    className={getColumnClass(column)}
                  >
                    {typeof cell === "string" ? cell : <Link to={cell.to}>{cell.text}</Link>}
                  </Tag>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
