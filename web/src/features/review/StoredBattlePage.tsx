import { useMutation, useQuery } from "@tanstack/react-query";
import { SkipForward } from "lucide-react";
import { useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { api, type Schemas, unwrapResponse } from "@/api/client";
import { ErrorNotice } from "@/components/Notice";
import { HiddenPageHeading } from "@/components/Page";
import { EmptyState, QueryFallback } from "@/components/States";
import { ShortcutButton } from "@/components/shortcuts";
import { preloadMarkdown } from "@/markdown/Markdown";
import battleLayoutStyles from "@/voting/BattleLayout.module.css";
import { LeaderboardLink } from "@/voting/links";
import { VoteButtons, type Winner } from "@/voting/VoteButtons";
import { VoteResult } from "@/voting/VoteResult";
import { StoredBattle } from "./StoredBattle";

/**
 * Fetches the stored battle for `battleIndex`. It is never refetched, because requests are
 * rate-limited.
 */
function useStoredBattle(battleIndex: number, enabled = true) {
  return useQuery({
    queryKey: ["stored-battle", battleIndex],
    queryFn: () => unwrapResponse(api.POST("/api/v1/stored-battles")),
    enabled,
    staleTime: Infinity,
    gcTime: 0,
  });
}

export default function StoredBattlePage() {
  const { t } = useTranslation("review");
  const [battleIndex, setBattleIndex] = useState(0);
  const [voted, setVoted] = useState(false);
  const { data, error, refetch } = useStoredBattle(battleIndex);
  // Prefetch the next battle while the vote result is displayed.
  useStoredBattle(battleIndex + 1, voted);
  useEffect(() => {
    preloadMarkdown();
  }, []);

  function showNextBattle() {
    setBattleIndex(battleIndex + 1);
    setVoted(false);
  }
  if (!data) return <QueryFallback error={error} onRetry={refetch} />;
  return (
    <>
      <HiddenPageHeading title={t("voting:storedBattles")} />
      {data.battle ? (
        <StoredBattleVote
          key={battleIndex}
          battle={data.battle}
          onVoted={() => setVoted(true)}
          onNext={showNextBattle}
        />
      ) : (
        <EmptyState title={t("stored.empty.title")} hint={t("stored.empty.hint")}>
          <LeaderboardLink primary />
        </EmptyState>
      )}
    </>
  );
}

interface Props {
  battle: Schemas["ShownBattle"];
  onVoted: () => void;
  onNext: () => void;
}

function StoredBattleVote({ battle, onVoted, onNext }: Props) {
  const { t } = useTranslation("review");
  const params = { path: { battle_id: battle.id } };
  const vote = useMutation({
    mutationFn: (winner: Winner) =>
      unwrapResponse(
        api.POST("/api/v1/stored-battles/{battle_id}/vote", { params, body: { winner } }),
      ),
    onSuccess: onVoted,
  });
  const skip = useMutation({
    mutationFn: () =>
      unwrapResponse(api.POST("/api/v1/stored-battles/{battle_id}/skip", { params })),
    onSuccess: onNext,
  });
  const busy = vote.isPending || skip.isPending;
  return (
    <>
      <StoredBattle battle={battle} voteResult={vote.data} />
      <div className={battleLayoutStyles.actionBar}>
        <ErrorNotice error={vote.error ?? skip.error} />
        {vote.data ? (
          <VoteResult {...vote.data}>
            <ShortcutButton shortcut="n" className="primary" onPress={onNext}>
              {t("stored.next")}
            </ShortcutButton>
            <LeaderboardLink />
          </VoteResult>
        ) : (
          <>
            <VoteButtons disabled={busy} onVote={vote.mutate} />
            <div className={battleLayoutStyles.secondaryActions}>
              <span>{t("stored.hint")}</span>
              <ShortcutButton shortcut="s" disabled={busy} onPress={skip.mutate}>
                <SkipForward /> {t("skip")}
              </ShortcutButton>
            </div>
          </>
        )}
      </div>
    </>
  );
}
