import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { ErrorText } from "./Notice";
import { PlatformIllustration } from "./PlatformIllustration";
import styles from "./States.module.css";

interface EmptyStateProps {
  title: string;
  hint?: ReactNode;
  /** The heading level. Use 1 when the empty state is the whole page. */
  level?: 1 | 2;
  /** Links or buttons for the user's next action. */
  children?: ReactNode;
}

export function EmptyState({ title, hint, level = 2, children }: EmptyStateProps) {
  const Heading = `h${level}` as const;
  return (
    <div className={styles.state}>
      <PlatformIllustration empty />
      <Heading>{title}</Heading>
      {hint && <p className="muted">{hint}</p>}
      {children}
    </div>
  );
}

export function LoadingState() {
  const { t } = useTranslation("components");
  return (
    <div className={styles.state}>
      <LoadingDots label={t("loading")} />
    </div>
  );
}

export function LoadingDots({ label }: { label: string }) {
  return (
    <span className={styles.dots} role="img" aria-label={label}>
      <i />
      <i />
      <i />
    </span>
  );
}

function ErrorState({ error, onRetry }: { error: Error; onRetry: () => unknown }) {
  const { t } = useTranslation("components");
  return (
    <EmptyState title={t("loadFailed")} hint={<ErrorText error={error} />}>
      <button type="button" className="button" onClick={() => onRetry()}>
        {t("retry")}
      </button>
    </EmptyState>
  );
}

/** Stands in for a query that has no data: its `error` if it failed, or else the loading state. */
export function QueryFallback({
  error,
  onRetry,
}: {
  error?: Error | null;
  onRetry: () => unknown;
}) {
  return error ? <ErrorState error={error} onRetry={onRetry} /> : <LoadingState />;
}
