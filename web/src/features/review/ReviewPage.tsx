import { useEffect } from "react";
import { useTranslation } from "react-i18next";
import { ErrorNotice } from "@/components/Notice";
import { HiddenPageHeading } from "@/components/Page";
import { EmptyState, LoadingState, QueryFallback } from "@/components/States";
import { preloadMarkdown } from "@/markdown/Markdown";
import { ArenaLink } from "@/routing/links";
import battleLayoutStyles from "@/voting/BattleLayout.module.css";
import { LeaderboardLink } from "@/voting/links";
import styles from "./Review.module.css";
import { ReviewControls, UndoButton, useDrafts } from "./ReviewControls";
import { StoredBattle } from "./StoredBattle";
import { type Progress, useReviewQueue } from "./useReviewQueue";

export default function ReviewPage() {
  const { t } = useTranslation("review");
  const queue = useReviewQueue();
  const { items, progress, error } = queue;
  const [item] = items;
  const drafts = useDrafts();
  useEffect(() => {
    preloadMarkdown();
  }, []);

  if (!progress) return <QueryFallback error={error} onRetry={queue.retry} />;
  const undoButton = (
    <UndoButton lastAction={queue.undoStack.at(-1)} onUndo={queue.undoLastAction} />
  );
  return (
    <>
      <HiddenPageHeading title={t("nav")} />
      {progress.total > 0 && <ProgressBar progress={progress} />}
      {item ? (
        <>
          <StoredBattle key={item.id} battle={item} />
          <div className={battleLayoutStyles.actionBar}>
            <ErrorNotice error={error} />
            <ReviewControls
              draft={drafts.getDraft(item.id)}
              onEdit={(draft) => drafts.setDraft(item.id, draft)}
              onSubmit={(winner) => queue.submitReview(item, drafts.getDraft(item.id), winner)}
            >
              {undoButton}
            </ReviewControls>
          </div>
        </>
      ) : queue.pendingCount > 0 && queue.undoStack.length > 0 && progress.left > 0 && !error ? (
        <LoadingState />
      ) : (
        <EmptyQueue progress={progress}>
          <ErrorNotice error={error} />
          <div className={`row ${battleLayoutStyles.centeredActions}`}>
            {progress.skipped > 0 && (
              <button type="button" className="button primary" onClick={queue.restoreSkipped}>
                {t("restoreSkipped", { count: progress.skipped })}
              </button>
            )}
            <LeaderboardLink />
            <ArenaLink className="button" to="/judges">
              {t("analytics:judgeReportCards")}
            </ArenaLink>
          </div>
          {queue.undoStack.length > 0 && undoButton}
        </EmptyQueue>
      )}
    </>
  );
}

function ProgressBar({ progress }: { progress: Progress }) {
  const { t } = useTranslation("review");
  return (
    <div className={styles.progress}>
      <progress aria-label={t("progress")} value={progress.done} max={progress.total} />
      <span>{t("done", { ...progress })}</span>
    </div>
  );
}

function EmptyQueue({ progress, children }: { progress: Progress; children: React.ReactNode }) {
  const { t } = useTranslation("review");
  const { total, done, left } = progress;
  const reason =
    total === 0 ? "none" : done === total ? "finished" : left > 0 ? "leased" : "exhausted";
  return (
    <EmptyState title={t(`empty.${reason}.title`)} hint={t(`empty.${reason}.hint`)}>
      {children}
    </EmptyState>
  );
}
