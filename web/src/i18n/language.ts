import type { Resource, ResourceKey } from "i18next";
import i18next from "i18next";
import { initReactI18next } from "react-i18next";

/** Each `NAME/locales/LANGUAGE.json` file defines the namespace NAME for that language. */
const localeFiles = import.meta.glob<ResourceKey>("/src/**/locales/*.json", {
  eager: true,
  import: "default",
});
const resources: Resource = {};
for (const [path, translations] of Object.entries(localeFiles)) {
  const [namespace = "", , language = ""] = path.replace(".json", "").split("/").slice(-3);
  resources[language] = { ...resources[language], [namespace]: translations };
}

i18next.on("languageChanged", (language) => {
  document.documentElement.lang = language === "zh" ? "zh-Hans" : language;
});
i18next.use(initReactI18next).init({
  resources,
  lng: localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en"),
  fallbackLng: "en",
  defaultNS: "components",
  // React already escapes rendered strings.
  interpolation: { escapeValue: false },
});

export function setLanguage(language: "en" | "zh") {
  localStorage.setItem("language", language);
  i18next.changeLanguage(language);
}
