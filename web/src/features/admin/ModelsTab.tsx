import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { ApiError, api, type Schemas, unwrapResponse } from "@/api/client";
import { SearchInput } from "@/components/inputs";
import { ErrorNotice, Notice } from "@/components/Notice";
import { joinDetails } from "@/i18n/format";
import { ActionDialog } from "./ActionDialog";
import styles from "./Admin.module.css";
import { InputField, SelectField, TextAreaField } from "./formFields";
import {
  formatPairs,
  mergeDirtyFields,
  readNumber,
  readPairs,
  readText,
  splitAtCommas,
} from "./formValues";
import { ListRow, ListSection } from "./ListSection";
import { updateModel, useAdminMutation, useModels } from "./queries";

const formatTags = ({ settings }: Schemas["ModelEntry"]) =>
  Object.entries(settings?.tags ?? {}).map(([tag, value]) => (value ? `${tag}: ${value}` : tag));

export function ModelsTab() {
  const { t } = useTranslation("admin");
  const [search, setSearch] = useState("");
  const query = useModels();
  const catalog = query.data;
  const matchesSearch = (model: Schemas["ModelEntry"]) =>
    [model.name, ...formatTags(model)]
      .join("\n")
      .toLowerCase()
      .includes(search.trim().toLowerCase());
  return (
    <ListSection
      name="models"
      query={query}
      isFiltered={search !== ""}
      rows={catalog?.models
        .filter(matchesSearch)
        .map((model) => (
          <ModelRow
            key={`${model.key} ${model.current || model.version}`}
            model={model}
            catalog={catalog}
          />
        ))}
      actions={
        <>
          <SearchInput label={t("models.search")} value={search} onChange={setSearch} />
          {!!catalog?.providers.length && <ModelFormDialog catalog={catalog} />}
        </>
      }
    >
      {catalog?.providers.length === 0 && <Notice>{t("models.noProvider")}</Notice>}
    </ListSection>
  );
}

function ModelRow({
  model,
  catalog,
}: {
  model: Schemas["ModelEntry"];
  catalog: Schemas["Models"];
}) {
  const { t } = useTranslation("admin");
  const { key, name, version, current, state, origin, merged_into, settings } = model;
  const mutation = useAdminMutation();
  const connectionTest = useMutation({
    mutationFn: () => unwrapResponse(api.POST("/api/v1/admin/trials", { body: { name } })),
  });
  const callable = current && origin !== null;
  const renderUpdateButton = (label: string, body: Schemas["ModelChange"]) => (
    <button
      type="button"
      className="button small"
      onClick={() => mutation.mutate(() => updateModel(name, body))}
    >
      {t(`models.${label}`)}
    </button>
  );
  const details = [
    settings && `${settings.provider} / ${settings.model ?? key}`,
    t(current ? "models.version" : "models.previousVersion", { version }),
    current && origin !== "api" && t(origin ? "inFile" : "models.notCallable"),
  ];
  return (
    <ListRow
      title={name}
      warnings={[
        current && state !== "active" && t(`models.${state}`),
        merged_into && t("models.merged", { name: merged_into }),
      ]}
      badges={formatTags(model)}
      detail={joinDetails(details)}
      footer={
        <div className={styles.rowFooter} aria-live="polite">
          <ErrorNotice error={mutation.error ?? connectionTest.error} />
          {connectionTest.isPending && <Notice>{t("models.testing")}</Notice>}
          {connectionTest.data && (
            <Notice error={!connectionTest.data.ok}>
              {t(connectionTest.data.ok ? "models.testSucceeded" : "models.testFailed", {
                ...connectionTest.data,
              })}
            </Notice>
          )}
        </div>
      }
    >
      {callable && (
        <button type="button" className="button small" onClick={() => connectionTest.mutate()}>
          {t("models.test")}
        </button>
      )}
      {current && origin !== "file" && catalog.providers.length > 0 && (
        <ModelFormDialog catalog={catalog} model={model} />
      )}
      {(callable || (current && state !== "active")) &&
        (state === "active"
          ? renderUpdateButton("pause", { state: "paused" })
          : renderUpdateButton("resume", { state: "active" }))}
      {current && (
        <ActionDialog
          kind="rename"
          subject={name}
          onSubmit={(form) => updateModel(name, { name: readText(form, "newName") })}
        >
          <InputField
            name="newName"
            required
            pattern=".*\S.*"
            maxLength={256}
            defaultValue={name}
          />
        </ActionDialog>
      )}
      {merged_into
        ? renderUpdateButton("unmerge", { merged_into: null })
        : catalog.models.length > 1 && (
            <ActionDialog
              kind="merge"
              subject={name}
              onSubmit={(form) => updateModel(name, { merged_into: `${form.get("mergeTarget")}` })}
            >
              <MergeTargetField model={model} catalog={catalog} />
            </ActionDialog>
          )}
      {current && state !== "retired" && (
        <ActionDialog
          kind="retire"
          subject={name}
          onSubmit={() => updateModel(name, { state: "retired" })}
        />
      )}
    </ListRow>
  );
}

/**
 * Selects the merge target of `model`. As a separate component, it builds its options only while
 * the dialog is open.
 */
function MergeTargetField({
  model,
  catalog,
}: {
  model: Schemas["ModelEntry"];
  catalog: Schemas["Models"];
}) {
  const candidates = catalog.models.filter((other) => other !== model && !other.merged_into);
  const currentVersion = candidates.find((other) => other.key === model.key && other.current);
  return (
    <SelectField
      name="mergeTarget"
      required
      defaultValue={currentVersion?.name}
      options={[["", "…"], ...candidates.map(({ name }) => [name])]}
    />
  );
}

/** Adds a model, or edits `model`. */
function ModelFormDialog(props: { catalog: Schemas["Models"]; model?: Schemas["ModelEntry"] }) {
  const { catalog, model } = props;
  const { t } = useTranslation("admin");
  const initialSettings = model?.settings;

  async function saveModel(form: FormData, dirtyFields: Set<string>) {
    const name = model?.name ?? readText(form, "modelName") ?? "";
    if (!model && catalog.models.some((other) => [other.name, other.key].includes(name))) {
      throw new ApiError(409, t("nameConflict", { name }));
    }
    const formSettings = {
      provider: `${form.get("provider")}`,
      model: readText(form, "model"),
      system_prompt: readText(form, "system_prompt"),
      temperature: readNumber(form, "temperature"),
      top_p: readNumber(form, "top_p"),
      max_tokens: readNumber(form, "max_tokens"),
      weight: readNumber(form, "weight") ?? 1,
      input_price: readNumber(form, "input_price"),
      output_price: readNumber(form, "output_price"),
      tags: Object.fromEntries(readPairs(form, "tags")),
      aliases: splitAtCommas(readText(form, "aliases") ?? ""),
    };
    const body = mergeDirtyFields<Schemas["ModelConfig"]>(
      initialSettings,
      formSettings,
      dirtyFields.add("provider"),
    );
    await unwrapResponse(
      api.PUT("/api/v1/admin/models/{name}", { params: { path: { name } }, body }),
    );
  }

  const renderNumberField = (
    name: "temperature" | "top_p" | "weight" | "input_price" | "output_price",
  ) => (
    <InputField
      name={name}
      type="number"
      min={0}
      step="any"
      defaultValue={initialSettings?.[name] ?? ""}
    />
  );
  return (
    <ActionDialog
      kind={model ? "editModel" : "addModel"}
      subject={model?.name}
      onSubmit={saveModel}
    >
      {!model && <InputField name="modelName" required pattern=".*\S.*" maxLength={256} />}
      <div className={styles.twoColumns}>
        <SelectField
          name="provider"
          defaultValue={initialSettings?.provider}
          options={catalog.providers.map((name) => [name])}
        />
        <InputField
          name="model"
          defaultValue={initialSettings?.model ?? ""}
          placeholder={model?.key}
        />
      </div>
      <TextAreaField name="system_prompt" defaultValue={initialSettings?.system_prompt ?? ""} />
      <div className={styles.threeColumns}>
        {renderNumberField("temperature")}
        {renderNumberField("top_p")}
        <InputField
          name="max_tokens"
          type="number"
          min={1}
          defaultValue={initialSettings?.max_tokens ?? ""}
        />
      </div>
      <TextAreaField
        name="tags"
        defaultValue={formatPairs(Object.entries(initialSettings?.tags ?? {}))}
      />
      <InputField name="aliases" defaultValue={initialSettings?.aliases?.join(", ")} />
      <div className={styles.twoColumns}>
        {renderNumberField("input_price")}
        {renderNumberField("output_price")}
      </div>
      {renderNumberField("weight")}
    </ActionDialog>
  );
}
