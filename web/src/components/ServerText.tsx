import { useTranslation } from "react-i18next";
import type { ServerMessage } from "@/api/messages";

/**
 * Displays an error or note from the server. `api/locales/` translates it by `code`. Without a
 * translation, the server's English `text` is displayed.
 */
export function ServerText({ message: { code, params, text } }: { message: ServerMessage }) {
  const { t, i18n } = useTranslation("api");
  if (!i18n.exists(code, { ns: "api" })) return <span lang="en">{text}</span>;

  const listFormat = new Intl.ListFormat(i18n.language, { style: "narrow" });
  const values = Object.entries(params).map(([name, value]) => [
    name,
    Array.isArray(value) ? listFormat.format(value) : value,
  ]);
  // `replace` keeps a parameter such as `count` or `context` from acting as an i18next option.
  const translation = t(code, { replace: Object.fromEntries(values) });
  // The server prefixes any error with `location`, the file, row or setting that caused it.
  return params.location ? `${params.location}: ${translation}` : translation;
}
