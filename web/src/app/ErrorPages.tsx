import { useTranslation } from "react-i18next";
import { EmptyState } from "@/components/States";
import { ArenaLink } from "@/routing/links";

export function NotFoundPage() {
  const { t } = useTranslation("app");
  return (
    <EmptyState level={1} title={t("notFound.title")} hint={t("notFound.hint")}>
      <ArenaLink className="button primary" to="/">
        {t("notFound.back")}
      </ArenaLink>
    </EmptyState>
  );
}

export function UnexpectedErrorPage() {
  const { t } = useTranslation("app");
  return (
    <EmptyState level={1} title={t("unexpectedError.title")} hint={t("unexpectedError.hint")}>
      <button type="button" className="button primary" onClick={() => location.reload()}>
        {t("unexpectedError.reload")}
      </button>
    </EmptyState>
  );
}
