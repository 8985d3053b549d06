import { ChartNoAxesColumn, Table2 } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import { useTranslation } from "react-i18next";
import styles from "./Charts.module.css";
import { DataTable, type TableData } from "./DataTable";

interface ChartCardProps {
  title: string;
  hint?: string;
  /** If set, replaces the content with an empty-state message. */
  emptyMessage?: ReactNode;
  /** Builds the table view. Without `children`, the card displays only the table. */
  getTable?: () => TableData;
  controls?: ReactNode;
  wide?: boolean;
  children?: ReactNode;
}

/** A card that toggles between a chart (`children`) and its data table. */
export function ChartCard({
  title,
  hint,
  emptyMessage,
  getTable,
  controls,
  wide,
  children,
}: ChartCardProps) {
  const { t } = useTranslation("charts");
  const [showTable, setShowTable] = useState(false);
  const id = useId();
  const body =
    getTable && (showTable || !children) ? <DataTable label={title} {...getTable()} /> : children;
  return (
    <section className={`card ${styles.chartCard}`} aria-labelledby={id} data-wide={wide}>
      <header>
        <h2 id={id}>{title}</h2>
        {getTable && children && !emptyMessage && (
          <button
            type="button"
            className="button quiet small"
            onClick={() => setShowTable(!showTable)}
          >
            {showTable ? <ChartNoAxesColumn /> : <Table2 />}
            {t(showTable ? "showChart" : "showTable")}
          </button>
        )}
        {hint && !emptyMessage && <p className="muted">{hint}</p>}
      </header>
      {controls}
      {emptyMessage ? <div className={styles.emptyMessage}>{emptyMessage}</div> : body}
    </section>
  );
}
