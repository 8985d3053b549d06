/** Parses form values. An empty field becomes null, for which the server applies its default. */

export const readText = (form: FormData, name: string) =>
  String(form.get(name) ?? "").trim() || null;

export const readNumber = (form: FormData, name: string) =>
  readText(form, name) === null ? null : Number(form.get(name));

const splitAndTrim = (text: string, separator: RegExp) =>
  text
    .split(separator)
    .map((part) => part.trim())
    .filter(Boolean);

export const readLines = (form: FormData, name: string) =>
  splitAndTrim(readText(form, name) ?? "", /\n/);

export const splitAtCommas = (text: string) => splitAndTrim(text, /[,，、]/);

/** Parses the field `name` as `key = value` lines. A line without `=` has an empty value. */
export const readPairs = (form: FormData, name: string) =>
  readLines(form, name).map((line) => {
    const [key = "", value = ""] = line.split(/\s*[=＝]\s*(.*)/);
    return [key, value] as const;
  });

export const formatPairs = (entries: [string, string][]) =>
  entries.map(([key, value]) => (value ? `${key} = ${value}` : key)).join("\n");

/**
 * Returns `initialSettings` with the `dirtyFields` taken from `formSettings`. Other fields are not
 * copied, because parsing trims whitespace and a changed system prompt would create a new model
 * version.
 */
export function mergeDirtyFields<Settings extends object>(
  initialSettings: Settings | null | undefined,
  formSettings: Settings,
  dirtyFields: Set<string>,
): Settings {
  if (!initialSettings) return formSettings;
  return {
    ...initialSettings,
    ...Object.fromEntries(Object.entries(formSettings).filter(([name]) => dirtyFields.has(name))),
  };
}
