import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { api, unwrapResponse } from "@/api/client";
import { hasRole, useArena } from "@/api/session";
import { ErrorNotice } from "@/components/Notice";
import { Page } from "@/components/Page";
import { EmptyState, QueryFallback } from "@/components/States";
import { ArenaLink } from "@/routing/links";
import { JudgeReportCard } from "./JudgeReportCard";
import styles from "./Judges.module.css";

export default function JudgesPage() {
  const { t } = useTranslation("judges");
  const arena = useArena();
  const { data, error, refetch } = useQuery({
    queryKey: ["judges"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/judges")),
    refetchInterval: 2000,
  });
  const reviewLink = hasRole(arena, "expert") && (
    <ArenaLink className="button" to="/review">
      {t("review")}
    </ArenaLink>
  );
  return (
    <Page title={t("analytics:judgeReportCards")} subtitle={t("subtitle")} actions={reviewLink}>
      {!data && <QueryFallback error={error} onRetry={refetch} />}
      {data?.length === 0 && <EmptyState title={t("empty.title")} hint={t("empty.hint")} />}
      {data?.map((card) => (
        <JudgeReportCard key={card.judge} card={card} />
      ))}
      {data && data.length > 0 && <p className={styles.caption}>{t("footnote")}</p>}
      {hasRole(arena, "admin") && <ExpertNotes />}
    </Page>
  );
}

const PAGE_SIZE = 50;

/** Lists the experts' review notes with their votes and the judges' verdicts. */
function ExpertNotes() {
  const { t, i18n } = useTranslation("judges");
  const { data, error, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: ["review-notes"],
    queryFn: ({ pageParam: before }) =>
      unwrapResponse(api.GET("/api/v1/review/notes", { params: { query: { before } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page[PAGE_SIZE - 1]?.time,
  });
  const notes = data?.pages.flat() ?? [];
  if (notes.length === 0) return <ErrorNotice error={error} />;
  const dateFormat = new Intl.DateTimeFormat(i18n.language, { dateStyle: "medium" });
  return (
    <section className="stack">
      <h2>{t("notes.title")}</h2>
      {notes.map((note) => (
        <article key={note.time} className={`card ${styles.note}`}>
          <p dir="auto">{note.note}</p>
          <p className={`${styles.caption} ${styles.prompt}`} dir="auto">
            {note.prompt}
          </p>
          <p className={styles.caption}>
            {[
              `A: ${note.model_a}`,
              `B: ${note.model_b}`,
              `${note.expert ?? t("components:role.expert")}: ${note.winner ? t(`voting:vote.${note.winner}`) : t("notes.skipped")}`,
              ...Object.entries(note.verdicts).map(
                ([judge, verdict]) =>
                  `${judge}: ${verdict ? t(`voting:vote.${verdict}`) : t("notes.unreadable")}`,
              ),
              dateFormat.format(note.time * 1000),
            ].join(" · ")}
          </p>
        </article>
      ))}
      {hasNextPage && (
        <button type="button" className="button" onClick={() => fetchNextPage()}>
          {t("notes.older")}
        </button>
      )}
    </section>
  );
}
