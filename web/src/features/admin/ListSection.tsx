import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { ErrorNotice } from "@/components/Notice";
import { QueryFallback } from "@/components/States";
import styles from "./Admin.module.css";

interface ListSectionProps {
  /** Selects the translations `NAME.title`, `NAME.description` and `NAME.empty`. */
  name: string;
  query: { error: Error | null; refetch: () => unknown };
  /** The list rows, or undefined while they are loading. */
  rows: ReactNode[] | undefined;
  /** Whether a search filters `rows`. This selects the empty-state message. */
  isFiltered?: boolean;
  actions?: ReactNode;
  children?: ReactNode;
}

/** A titled list with loading, error and empty states. */
export function ListSection({
  name,
  query,
  rows,
  isFiltered,
  actions,
  children,
}: ListSectionProps) {
  const { t } = useTranslation("admin");
  return (
    <section className={`stack ${styles.listSection}`} aria-label={t(`${name}.title`)}>
      <div className="row space-between">
        <div className={styles.intro}>
          <h2>{t(`${name}.title`)}</h2>
          <p className="muted">{t(`${name}.description`)}</p>
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
      {rows && <ErrorNotice error={query.error} />}
      {!rows && <QueryFallback error={query.error} onRetry={query.refetch} />}
      {rows?.length === 0 && (
        <p className={styles.emptyMessage}>{t(isFiltered ? "noMatch" : `${name}.empty`)}</p>
      )}
      {!!rows?.length && <ul className={`card ${styles.rows}`}>{rows}</ul>}
    </section>
  );
}

interface ListRowProps {
  title: string;
  badges?: (string | false | null | undefined)[];
  /** Badges displayed in the warning color. */
  warnings?: (string | false | null | undefined)[];
  detail: ReactNode;
  /** Full-width content below the row. */
  footer?: ReactNode;
  /** The row's action buttons. */
  children?: ReactNode;
}

export function ListRow({
  title,
  badges = [],
  warnings = [],
  detail,
  footer,
  children,
}: ListRowProps) {
  return (
    <li className={styles.row}>
      <div className={styles.rowSummary}>
        <div className="row">
          <h3>{title}</h3>
          {[...warnings, ...badges].map(
            (text, index) =>
              text && (
                <span key={index} className="badge" data-warning={index < warnings.length}>
                  {text}
                </span>
              ),
          )}
        </div>
        <p className="muted">{detail}</p>
      </div>
      <fieldset className="row" aria-label={title}>
        {children}
      </fieldset>
      {footer}
    </li>
  );
}
