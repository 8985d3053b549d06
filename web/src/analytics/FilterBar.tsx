import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { SelectOptions } from "@/components/inputs";
import styles from "./FilterBar.module.css";
import { useFilterChoices } from "./queries";
import { FILTER_PARAMS, useScope } from "./scope";
import { translateSourceName } from "./standings";

interface FilterBarProps {
  /**
   * Additional controls. `extraParams` lists their query parameters, which the clear button
   * removes.
   */
  children?: ReactNode;
  extraParams?: string[];
}

/** The vote filters. Each is displayed only if it is active or the arena has values for it. */
export function FilterBar({ children, extraParams = [] }: FilterBarProps) {
  const { t } = useTranslation("analytics");
  const { query, searchParams, setParams } = useScope();
  const choices = useFilterChoices().data;
  const tags = [...new Set([...(choices?.tags ?? []), ...query.tag])];
  const getTagKey = (tag: string) => tag.split("=")[0] ?? "";
  const clearableParams = [...FILTER_PARAMS, ...extraParams];
  const renderFilter = (name: "category" | "language" | "judge", options: string[] = []) =>
    (options.length > 1 || query[name]) && (
      <FilterSelect
        label={t(`filter.${name}`)}
        emptyLabel={t(name === "judge" && !extraParams.length ? "filter.default" : "filter.any")}
        value={query[name]}
        options={options}
        formatOption={name === "judge" ? translateSourceName : String}
        onChange={(value) => setParams({ [name]: value })}
      />
    );
  return (
    <search className={styles.filters} aria-label={t("filter.title")}>
      {children}
      {(choices?.first || query.since || query.until) && (
        <>
          <DateFilter
            label={t("filter.since")}
            value={query.since}
            onChange={(since) => setParams({ since })}
          />
          <DateFilter
            label={t("filter.until")}
            value={query.until}
            onChange={(until) => setParams({ until })}
            endOfDay
          />
        </>
      )}
      {renderFilter("category", choices?.categories)}
      {renderFilter("language", choices?.languages)}
      {[...new Set(tags.map(getTagKey))].map((key) => (
        <FilterSelect
          key={key}
          label={t("filter.tag", { key })}
          emptyLabel={t("filter.any")}
          value={query.tag.find((tag) => getTagKey(tag) === key)}
          options={tags.filter((tag) => getTagKey(tag) === key)}
          formatOption={(tag) => tag.slice(key.length + 1)}
          onChange={(tag) =>
            setParams({
              tag: [...query.tag.filter((activeTag) => getTagKey(activeTag) !== key), tag],
            })
          }
        />
      ))}
      {renderFilter("judge", choices?.sources)}
      {clearableParams.some((name) => searchParams.has(name)) && (
        <button
          type="button"
          className="button quiet"
          onClick={() => setParams(Object.fromEntries(clearableParams.map((name) => [name, null])))}
        >
          {t("filter.clear")}
        </button>
      )}
    </search>
  );
}

interface DateFilterProps {
  label: string;
  value: string | undefined;
  /** Makes the day inclusive: the timestamp is the midnight at its end. */
  endOfDay?: boolean;
  onChange: (timestamp: string | null) => void;
}

/** A date input in the local time zone. `value` and `onChange` use UTC timestamps. */
function DateFilter({ label, value, endOfDay = false, onChange }: DateFilterProps) {
  const date = new Date(Date.parse(value ?? "") - Number(endOfDay));
  const day = [date.getFullYear(), date.getMonth() + 1, date.getDate()]
    .map((part, index) => String(part).padStart(index ? 2 : 4, "0"))
    .join("-");
  function selectDay(selectedDay: string) {
    const midnight = new Date(`${selectedDay}T00:00`);
    midnight.setDate(midnight.getDate() + Number(endOfDay));
    onChange(midnight.toJSON());
  }
  return (
    <label className="field">
      {label}
      <input
        type="date"
        max="9998-12-31"
        value={date.toJSON() ? day : ""}
        onChange={({ target }) => selectDay(target.value)}
      />
    </label>
  );
}

interface FilterSelectProps {
  label: string;
  value: string | undefined;
  /** The label of the empty option. If omitted, there is no empty option. */
  emptyLabel?: string;
  options: string[];
  formatOption?: (option: string) => string;
  onChange: (value: string) => void;
}

/** A labelled select. A `value` from the URL that is not in `options` is added as an option. */
export function FilterSelect({
  label,
  value = "",
  emptyLabel,
  options,
  formatOption,
  onChange,
}: FilterSelectProps) {
  const allOptions = value && !options.includes(value) ? [value, ...options] : options;
  return (
    <label className="field">
      {label}
      <select aria-label={label} value={value} onChange={({ target }) => onChange(target.value)}>
        {emptyLabel && <option value="">{emptyLabel}</option>}
        <SelectOptions values={allOptions} formatLabel={formatOption} />
      </select>
    </label>
  );
}
