import type { ReactNode } from "react";
import styles from "./Page.module.css";

interface PageProps {
  title: string;
  subtitle?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

/** The standard page layout. `title` sets both the document title and the heading. */
export function Page({ title, subtitle, actions, children }: PageProps) {
  return (
    <div className={`stack ${styles.page}`}>
      <DocumentTitle title={title} />
      <div className="row space-between">
        <div className={styles.heading}>
          <h1>{title}</h1>
          {subtitle && <p className="muted">{subtitle}</p>}
        </div>
        {actions}
      </div>
      {children}
    </div>
  );
}

export function DocumentTitle({ title }: { title: string }) {
  return <title>{`${title} · Leitai`}</title>;
}

/** Sets the document title and a screen-reader heading, for pages that do not use `Page`. */
export function HiddenPageHeading({ title }: { title: string }) {
  return (
    <>
      <DocumentTitle title={title} />
      <h1 className="visually-hidden">{title}</h1>
    </>
  );
}
