import { useEffect } from "react";
import { useTranslation } from "react-i18next";
import { Navigate } from "react-router";
import { buildArenaUrl } from "@/api/client";
import { useArena } from "@/api/session";
import { ErrorNotice } from "@/components/Notice";
import { DocumentTitle } from "@/components/Page";
import { PlatformIllustration } from "@/components/PlatformIllustration";
import { EmptyState } from "@/components/States";
import { preloadMarkdown } from "@/markdown/Markdown";
import { LeaderboardLink, StoredBattleLink } from "@/voting/links";
import { PromptInput } from "./PromptInput";
import { useStartBattle } from "./queries";
import styles from "./StartPage.module.css";

export default function StartPage() {
  const { t } = useTranslation("battle");
  const arena = useArena();
  const startBattle = useStartBattle();
  useEffect(() => {
    if (startBattle.isPending) preloadMarkdown();
  }, [startBattle.isPending]);

  if (!arena.live) return <Navigate replace to={buildArenaUrl("/leaderboard")} />;
  if (arena.models < 2) {
    return (
      <EmptyState level={1} title={t("tooFewModels.title")} hint={t("tooFewModels.hint")}>
        <StoredBattleLink className="button primary" />
        <LeaderboardLink />
      </EmptyState>
    );
  }
  const suggestions = arena.suggestions.length
    ? arena.suggestions
    : (t("suggestions", { returnObjects: true }) as string[]);
  return (
    <div className={styles.start}>
      <DocumentTitle title={t("nav")} />
      <div className={styles.hero}>
        <PlatformIllustration />
        <h1>{t("title")}</h1>
        <p className="muted">{t("subtitle")}</p>
      </div>
      <div className="stack">
        <PromptInput
          prominent
          placeholder={t("promptPlaceholder")}
          busy={startBattle.isPending}
          onSend={startBattle.mutateAsync}
        />
        <ErrorNotice error={startBattle.error} />
        <ul className={styles.suggestions} aria-label={t("suggestionsLabel")}>
          {suggestions.map((prompt) => (
            <li key={prompt}>
              <button
                type="button"
                disabled={startBattle.isPending}
                onClick={() => startBattle.mutate(prompt)}
              >
                {prompt}
              </button>
            </li>
          ))}
        </ul>
        <StoredBattleLink className="button quiet" />
      </div>
      <p className={styles.privacyNotice}>{t("privacyNotice")}</p>
    </div>
  );
}
