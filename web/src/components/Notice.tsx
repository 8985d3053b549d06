import { CircleAlert, Info } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { ApiError } from "@/api/client";
import styles from "./Notice.module.css";
import { ServerText } from "./ServerText";

export function Notice({ error = false, children }: { error?: boolean; children: ReactNode }) {
  return (
    <div className={styles.notice} role={error ? "alert" : undefined}>
      {error ? <CircleAlert /> : <Info />}
      <div>{children}</div>
    </div>
  );
}

export function ErrorText({ error }: { error: Error }) {
  const { t } = useTranslation("components");
  if (!(error instanceof ApiError)) return t("unreachable");
  const { status, code, params, message: text } = error;
  if (status !== 429) return <ServerText message={{ code, params, text }} />;
  // The English translation uses `detail`, which names the exceeded rate limit.
  return t("rateLimited", { detail: text, minutes: Math.ceil(error.retryAfter / 60) });
}

/** Displays `error` as an alert, or renders nothing if there is no error. */
export function ErrorNotice({ error }: { error: Error | null | undefined }) {
  if (!error) return null;
  return (
    <Notice error>
      <ErrorText error={error} />
    </Notice>
  );
}
