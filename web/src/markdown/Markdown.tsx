import { lazy, Suspense } from "react";
import { useTranslation } from "react-i18next";
import { LoadingDots } from "@/components/States";
import styles from "./Markdown.module.css";

export const preloadMarkdown = () => import("./Rendered");
const MarkdownRenderer = lazy(preloadMarkdown);

/** Renders `text` as Markdown without executing HTML or fetching external resources. */
export function Markdown({ text, streaming = false }: { text: string; streaming?: boolean }) {
  const { t } = useTranslation("markdown");
  return (
    <div className={styles.prose} dir="auto">
      <Suspense fallback={!streaming && <LoadingDots label={t("components:loading")} />}>
        <MarkdownRenderer text={text} streaming={streaming} />
      </Suspense>
    </div>
  );
}
