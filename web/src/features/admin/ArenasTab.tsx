import { useState } from "react";
import { useTranslation } from "react-i18next";
import { ApiError, api, type Schemas, unwrapResponse } from "@/api/client";
import { useArena, useSession } from "@/api/session";
import { ErrorNotice } from "@/components/Notice";
import { joinDetails } from "@/i18n/format";
import { ActionDialog } from "./ActionDialog";
import styles from "./Admin.module.css";
import { CheckboxField, InputField, SelectField, TextAreaField } from "./formFields";
import {
  formatPairs,
  mergeDirtyFields,
  readLines,
  readNumber,
  readPairs,
  readText,
  splitAtCommas,
} from "./formValues";
import { ListRow, ListSection } from "./ListSection";
import { useArenas, useModels } from "./queries";

export function ArenasTab() {
  const { t } = useTranslation("admin");
  const currentArena = useArena();
  const session = useSession().data;
  const query = useArenas();
  const names = query.data?.map(({ name }) => name) ?? [];
  const rows = query.data?.map((arena) => {
    const { name, in_file, settings } = arena;
    const modelCount = session?.arenas.find((other) => other.name === name)?.models ?? 0;
    const details = [
      settings.title && name,
      t("arenas.models", { count: modelCount }),
      in_file && t("inFile"),
    ];
    return (
      <ListRow
        key={name}
        title={settings.title || name}
        badges={[
          session?.access === "public" &&
            (settings.public ?? name === "main") &&
            t("arenas.public"),
          !settings.live && t("arenas.notLive"),
          settings.experts_only && t("arenas.expertsOnly"),
          settings.confirm && t("arenas.confirm"),
        ]}
        detail={joinDetails(details)}
      >
        {name !== currentArena.name && (
          <a className="button small" href={`/admin?${new URLSearchParams({ arena: name })}`}>
            {t("arenas.open")}
          </a>
        )}
        {!in_file && <ArenaFormDialog existingNames={names} arena={arena} />}
      </ListRow>
    );
  });
  return (
    <ListSection
      name="arenas"
      query={query}
      rows={rows}
      actions={rows && <ArenaFormDialog existingNames={names} />}
    />
  );
}

type ArenaSettings = Schemas["ArenaConfig"];

const BOOLEAN_SETTINGS = [
  "live",
  "public",
  "public_prompts",
  "screen",
  "equal_length",
  "experts_only",
  "confirm",
] as const;

/** Creates an arena, or edits `arena`. Settings that have no form field are preserved. */
function ArenaFormDialog({
  existingNames,
  arena,
}: {
  existingNames: string[];
  arena?: Schemas["ArenaEntry"];
}) {
  const { t } = useTranslation("admin");
  const initialSettings: ArenaSettings = arena?.settings ?? { live: true, screen: true };

  async function saveArena(form: FormData, dirtyFields: Set<string>) {
    const name = arena?.name ?? readText(form, "arenaName") ?? "";
    if (!arena && existingNames.includes(name))
      throw new ApiError(409, t("nameConflict", { name }));
    if (dirtyFields.has("everyModel")) dirtyFields.add("models");
    const formSettings: ArenaSettings = {
      title: readText(form, "title"),
      models: form.has("everyModel") ? null : (form.getAll("models") as string[]),
      board: form.get("board") as ArenaSettings["board"],
      goal: form.get("goal") as ArenaSettings["goal"],
      expert_weight: readNumber(form, "expert_weight") ?? 1,
      suggestions: readLines(form, "suggestions"),
      categories: Object.fromEntries(
        readPairs(form, "categories").map(([category, keywords]) => [
          category,
          splitAtCommas(keywords),
        ]),
      ),
      ...Object.fromEntries(BOOLEAN_SETTINGS.map((name) => [name, form.has(name)])),
    };
    const body = mergeDirtyFields(arena?.settings, formSettings, dirtyFields);
    await unwrapResponse(
      api.PUT("/api/v1/admin/arenas/{name}", { params: { path: { name } }, body }),
    );
  }

  const renderSelect = (name: "board" | "goal", values: string[]) => (
    <SelectField
      name={name}
      defaultValue={initialSettings[name]}
      options={values.map((value) => [value, t(`${name}.${value}`)])}
    />
  );
  const categories = Object.entries(initialSettings.categories ?? {});
  return (
    <ActionDialog
      kind={arena ? "editArena" : "addArena"}
      subject={arena?.name}
      onSubmit={saveArena}
    >
      {!arena && <InputField name="arenaName" required pattern=".*\S.*" maxLength={64} />}
      <InputField name="title" defaultValue={initialSettings.title ?? ""} />
      <ArenaModelFields selectedModels={initialSettings.models} />
      {BOOLEAN_SETTINGS.map((name) => (
        <CheckboxField
          key={name}
          name={name}
          defaultChecked={initialSettings[name] ?? arena?.name === "main"}
        />
      ))}
      <div className={styles.twoColumns}>
        {renderSelect("board", ["bt", "elo", "style"])}
        {renderSelect("goal", ["order", "best", "uniform"])}
      </div>
      <InputField
        name="expert_weight"
        type="number"
        min={0}
        step="any"
        defaultValue={initialSettings.expert_weight ?? 1}
      />
      <TextAreaField
        name="categories"
        defaultValue={formatPairs(
          categories.map(([name, keywords]) => [name, keywords.join(", ")]),
        )}
      />
      <TextAreaField name="suggestions" defaultValue={initialSettings.suggestions?.join("\n")} />
    </ActionDialog>
  );
}

/** Selects the arena's models. A null `selectedModels` means all models. */
function ArenaModelFields({ selectedModels }: { selectedModels: ArenaSettings["models"] }) {
  const { t } = useTranslation("admin");
  const [includeAll, setIncludeAll] = useState(!selectedModels);
  const { data, error } = useModels();
  const isSelected = ({ key, name }: Schemas["ModelEntry"]) =>
    selectedModels?.includes(key) || selectedModels?.includes(name);
  const models = data?.models.filter(
    (model) => model.current && (model.origin || isSelected(model)),
  );
  return (
    <>
      <CheckboxField
        name="everyModel"
        checked={includeAll}
        onChange={() => setIncludeAll(!includeAll)}
      />
      <ErrorNotice error={error} />
      <fieldset className={styles.modelList} aria-label={t("models.title")} hidden={includeAll}>
        {models?.map((model) => (
          <label key={model.key} className={styles.checkbox}>
            <input
              type="checkbox"
              name="models"
              value={model.key}
              defaultChecked={isSelected(model)}
            />
            {model.name}
          </label>
        ))}
      </fieldset>
    </>
  );
}
