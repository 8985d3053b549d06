import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { api, type Schemas, unwrapResponse } from "@/api/client";
import { getNotes } from "@/api/messages";
import { SelectOptions } from "@/components/inputs";
import { ErrorNotice, Notice } from "@/components/Notice";
import { ServerText } from "@/components/ServerText";
import { QueryFallback } from "@/components/States";
import { formatDecimal } from "@/i18n/format";
import styles from "./Runs.module.css";

type RunRequest = Schemas["NewRun"];

// The select value for prompts entered in the form. No stored prompt set has an empty name.
const INLINE_PROMPTS = "";
const BUDGET_FIELDS = ["battles", "max_calls", "max_cost"] as const;

function buildRunRequest(form: HTMLFormElement): RunRequest {
  const fields = new FormData(form);
  const readField = (name: string) => String(fields.get(name) ?? "");
  const lines = readField("prompts")
    .split(/\r?\n/)
    .filter((line) => line.trim());
  return {
    judge: readField("judge"),
    prompt_set: readField("prompt_set") || null,
    prompts:
      readField("prompt_set") === INLINE_PROMPTS ? lines.map((prompt) => ({ prompt })) : null,
    models: fields.getAll("models").map(String),
    baseline: readField("baseline") || null,
    ...Object.fromEntries(
      BUDGET_FIELDS.map((name) => [name, readField(name) ? Number(readField(name)) : null]),
    ),
  };
}

export function NewRunForm({ onStarted }: { onStarted: () => void }) {
  const { t } = useTranslation("runs");
  const [selectedSet, setSelectedSet] = useState<string>();
  const { data, error, refetch } = useQuery({
    queryKey: ["run-choices"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/runs/choices")),
  });
  const estimate = useMutation({
    mutationFn: (body: RunRequest) => unwrapResponse(api.POST("/api/v1/runs/estimate", { body })),
  });
  const start = useMutation({
    mutationFn: (body: RunRequest) => unwrapResponse(api.POST("/api/v1/runs", { body })),
    onSuccess: onStarted,
  });
  if (!data) return <QueryFallback error={error} onRetry={refetch} />;
  const promptSet = selectedSet ?? data.prompt_sets[0]?.name ?? INLINE_PROMPTS;

  return (
    <form
      className={`stack ${styles.form}`}
      onChange={() => {
        estimate.reset();
        start.reset();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        start.mutate(buildRunRequest(event.currentTarget));
      }}
    >
      <label className="field">
        {t("form.promptSet")}
        <select
          name="prompt_set"
          value={promptSet}
          onChange={(event) => setSelectedSet(event.target.value)}
        >
          {data.prompt_sets.map(({ name, prompts }) => (
            <option key={name} value={name}>
              {name} ({formatDecimal(prompts)})
            </option>
          ))}
          <option value="tricky">{t("tricky")}</option>
          <option value={INLINE_PROMPTS}>{t("form.inlinePrompts")}</option>
        </select>
      </label>
      {promptSet === INLINE_PROMPTS && (
        <label className="field">
          {t("form.prompts")}
          <textarea name="prompts" rows={3} required />
        </label>
      )}
      <fieldset className="row">
        <legend>{t("form.models")}</legend>
        {data.models.map((name) => (
          <label key={name}>
            <input type="checkbox" name="models" value={name} /> {name}
          </label>
        ))}
      </fieldset>
      <div className={styles.columns}>
        <label className="field">
          {t("form.judge")}
          <select name="judge">
            <SelectOptions values={data.judges} />
          </select>
        </label>
        <label className="field">
          {t("form.baseline")}
          <select name="baseline">
            <option value="">{t("form.allPairs")}</option>
            <SelectOptions values={data.models} />
          </select>
        </label>
      </div>
      <div className={styles.columns}>
        {BUDGET_FIELDS.map((name) => (
          <label key={name} className="field">
            {t(`form.${name}`)}
            <input
              type="number"
              name={name}
              placeholder={t("form.noLimit")}
              {...(name === "max_cost" ? { min: 0.0001, step: "any" } : { min: 1 })}
            />
          </label>
        ))}
      </div>
      {estimate.data && (
        <Notice>
          {t("form.estimated", {
            battles: formatDecimal(estimate.data.new_battles),
            calls: formatDecimal(estimate.data.calls),
            tokens: formatDecimal(estimate.data.tokens),
          })}{" "}
          {estimate.data.cost != null &&
            t("form.costs", { cost: formatDecimal(estimate.data.cost) })}
          {getNotes(estimate.data).map((note) => (
            <span key={note.text}>
              {" "}
              <ServerText message={note} />
            </span>
          ))}
        </Notice>
      )}
      <ErrorNotice error={start.error ?? estimate.error} />
      <div className={`row space-between ${styles.actions}`}>
        <button
          type="button"
          className="button"
          disabled={estimate.isPending}
          onClick={({ currentTarget: { form } }) =>
            form?.reportValidity() && estimate.mutate(buildRunRequest(form))
          }
        >
          {t("form.estimate")}
        </button>
        <button type="submit" className="button primary" disabled={start.isPending}>
          {t("form.start")}
        </button>
      </div>
    </form>
  );
}
