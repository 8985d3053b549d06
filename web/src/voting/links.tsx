import { useQuery } from "@tanstack/react-query";
import { Zap } from "lucide-react";
import { useTranslation } from "react-i18next";
import { api, unwrapResponse } from "@/api/client";
import { useOptionalArena } from "@/api/session";
import { ArenaLink } from "@/routing/links";

/** Links to the start page if the current arena allows live battles. */
export function StartBattleLink() {
  const { t } = useTranslation("voting");
  if (!useOptionalArena()?.live) return null;
  return (
    <ArenaLink className="button primary" to="/">
      {t("startBattle")}
    </ArenaLink>
  );
}

/** Links to voting on stored battles, if the arena has any. */
export function StoredBattleLink({ className }: { className: string }) {
  const { t } = useTranslation("voting");
  const { data } = useQuery({
    queryKey: ["stored-battles"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/stored-battles")),
  });
  if (!data?.available) return null;
  return (
    <ArenaLink className={className} to="/battle/stored">
      <Zap /> {t("storedBattles")}
    </ArenaLink>
  );
}

export function LeaderboardLink({ primary = false }: { primary?: boolean }) {
  const { t } = useTranslation("voting");
  return (
    <ArenaLink className={primary ? "button primary" : "button"} to="/leaderboard">
      {t("seeLeaderboard")}
    </ArenaLink>
  );
}
