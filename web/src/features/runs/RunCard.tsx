import { useMutation } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { api, type Schemas, unwrapResponse } from "@/api/client";
import { getNotes } from "@/api/messages";
import { ErrorNotice, Notice } from "@/components/Notice";
import { ServerText } from "@/components/ServerText";
import { formatDateTime, formatDecimal, joinDetails } from "@/i18n/format";
import { ArenaLink } from "@/routing/links";
import styles from "./Runs.module.css";

export function RunCard({ run, onChange }: { run: Schemas["Run"]; onChange: () => unknown }) {
  const { t } = useTranslation("runs");
  const cancel = useMutation({
    mutationFn: () =>
      unwrapResponse(
        api.POST("/api/v1/runs/{run_id}/cancel", { params: { path: { run_id: run.id } } }),
      ),
    onSuccess: onChange,
  });

  const title = run.prompt_set === "tricky" ? t("tricky") : (run.prompt_set ?? t("imported"));

  const stats = {
    judged: `${formatDecimal(run.judged)} / ${formatDecimal(run.battles)}`,
    failed: formatDecimal(run.failed),
    prompts: formatDecimal(run.prompts),
    calls: formatDecimal(run.calls),
    tokens: formatDecimal(run.prompt_tokens + run.completion_tokens),
    cost: formatDecimal(run.cost),
  };
  const details = [
    t("judgedBy", { judge: run.judge }),
    run.baseline && t("against", { model: run.baseline }),
    run.schedule && t("scheduled", { name: run.schedule }),
    formatDateTime(run.created),
  ];
  return (
    <article className={`card stack ${styles.run}`} data-status={run.status}>
      <div className="row space-between">
        <div className="row">
          <h2>{title}</h2>
          <span className={`badge ${styles.status}`}>{t(`status.${run.status}`)}</span>
        </div>
        <div className="row">
          {run.judged > 0 && (
            <ArenaLink
              className="button small"
              to={`/leaderboard?judge=${encodeURIComponent(run.judge)}`}
            >
              {t("leaderboard")}
            </ArenaLink>
          )}
          {run.status === "running" && (
            <button
              type="button"
              className="button small"
              disabled={cancel.isPending}
              onClick={() => cancel.mutate()}
            >
              {t("cancel")}
            </button>
          )}
        </div>
      </div>
      <p className="muted">
        {run.models.join(", ")}
        <br />
        {joinDetails(details)} · <code title={t("hash")}>{run.prompt_hash.slice(0, 12)}</code>
      </p>
      {run.battles > 0 && (
        <progress max={run.battles} value={run.judged} aria-label={t("stats.judged")} />
      )}
      <dl className={styles.stats}>
        {Object.entries(stats).map(([name, value]) => (
          <div key={name}>
            <dt>{t(`stats.${name}`)}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {getNotes(run).map((note) => (
        <Notice key={note.text}>
          <ServerText message={note} />
        </Notice>
      ))}
      {run.error && run.status !== "stopped" && (
        <Notice error>
          <span lang="en">{run.error}</span>
        </Notice>
      )}
      {!["running", "done"].includes(run.status) && <p className="muted">{t("resume")}</p>}
      <ErrorNotice error={cancel.error} />
    </article>
  );
}
