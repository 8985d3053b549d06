import { useTranslation } from "react-i18next";
import type { Schemas } from "@/api/client";
import { ErrorNotice } from "@/components/Notice";
import { ArenaLink } from "@/routing/links";
import { ActionDialog } from "./ActionDialog";
import styles from "./Admin.module.css";
import { ListRow, ListSection } from "./ListSection";
import { retryDeadLetters, useAdminMutation, useDeadLetters } from "./queries";

export function DeadLettersTab() {
  const query = useDeadLetters();
  return (
    <ListSection
      name="deadLetters"
      query={query}
      rows={query.data?.map((deadLetter) => (
        <DeadLetterRow key={deadLetter.id} deadLetter={deadLetter} />
      ))}
      actions={
        query.data?.some((deadLetter) => !deadLetter.run_id) && (
          <ActionDialog kind="retryAll" subject="all" onSubmit={() => retryDeadLetters(null)} />
        )
      }
    />
  );
}

function DeadLetterRow({ deadLetter }: { deadLetter: Schemas["DeadLetter"] }) {
  const { t } = useTranslation("admin", { keyPrefix: "deadLetters" });
  const { id, run_id, attempts, error, created } = deadLetter;
  const mutation = useAdminMutation();
  return (
    <ListRow
      title={t("task", { id })}
      badges={[run_id && t("ofRun", { run_id })]}
      detail={t("detail", { count: attempts, date: new Date(created * 1000) })}
      footer={
        <div className={styles.rowFooter}>
          <p lang="en">{error}</p>
          <ErrorNotice error={mutation.error} />
        </div>
      }
    >
      {run_id ? (
        <ArenaLink className="button small" to="/runs">
          {t("seeRuns")}
        </ArenaLink>
      ) : (
        <button
          type="button"
          className="button small"
          onClick={() => mutation.mutate(() => retryDeadLetters(id))}
        >
          {t("retry")}
        </button>
      )}
    </ListRow>
  );
}
