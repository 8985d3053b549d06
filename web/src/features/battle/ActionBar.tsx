import { Plus, RotateCw, Undo2 } from "lucide-react";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { buildArenaUrl } from "@/api/client";
import { ErrorNotice, Notice } from "@/components/Notice";
import { ShortcutHint, useKeyboardShortcuts } from "@/components/shortcuts";
import { ArenaLink } from "@/routing/links";
import battleLayoutStyles from "@/voting/BattleLayout.module.css";
import { LeaderboardLink } from "@/voting/links";
import { VoteButtons } from "@/voting/VoteButtons";
import { VoteResult } from "@/voting/VoteResult";
import { PromptInput } from "./PromptInput";
import { type Battle, type BattleActions, useBattleActions } from "./queries";

interface BattleActionBarProps {
  battle: Battle;
  disconnected: boolean;
  /** The error that prevents streaming, such as an exhausted budget. */
  streamError: Error | null;
}

/**
 * The actions available for the status of `battle`: vote, follow up, stop, regenerate or withdraw.
 */
export function BattleActionBar({ battle, disconnected, streamError }: BattleActionBarProps) {
  const { t } = useTranslation("battle");
  const navigate = useNavigate();
  const actions = useBattleActions(battle.id);
  const { status } = battle;
  const isFinished = status === "voted" || status === "failed";
  useKeyboardShortcuts({ n: isFinished && (() => navigate(buildArenaUrl("/"))) });

  return (
    <div className={battleLayoutStyles.actionBar}>
      <p className="visually-hidden" role="status">
        {t(`status.${status}`, { a: battle.model_a, b: battle.model_b })}
      </p>
      {disconnected && <Notice error>{t("disconnected")}</Notice>}
      <ErrorNotice error={actions.error ?? streamError} />
      {status === "voted" && <BattleResult battle={battle} actions={actions} />}
      {status === "failed" && (
        <>
          <Notice error>{t(battle.stopped ? "stoppedEarly" : "failed")}</Notice>
          <div className={`row ${battleLayoutStyles.centeredActions}`}>
            <button
              type="button"
              className="button primary"
              disabled={actions.isPending}
              onClick={actions.regenerate}
            >
              <RotateCw /> {t("components:retry")}
            </button>
            <ArenaLink className="button" to="/">
              {t("newBattle")}
            </ArenaLink>
          </div>
        </>
      )}
      {!isFinished && (
        <>
          <VoteButtons disabled={status !== "ready" || actions.isPending} onVote={actions.vote} />
          <PromptInput
            placeholder={t("followUpPlaceholder")}
            busy={actions.isPending}
            onSend={actions.sendFollowUp}
            onStop={status === "answering" ? actions.stop : undefined}
          />
          <div className={battleLayoutStyles.secondaryActions}>
            <button
              type="button"
              className="button quiet small"
              aria-describedby="regenerate-cost"
              disabled={status !== "ready" || actions.isPending}
              onClick={actions.regenerate}
            >
              <RotateCw /> {t("regenerate")}
            </button>
            <span id="regenerate-cost">
              {t(battle.regenerated ? "regenerated" : "regenerateWarning")}
            </span>
            <ArenaLink className="button quiet small" to="/">
              <Plus /> {t("newBattle")}
            </ArenaLink>
          </div>
        </>
      )}
    </div>
  );
}

function BattleResult({ battle, actions }: { battle: Battle; actions: BattleActions }) {
  const { t } = useTranslation("battle");
  return (
    <VoteResult {...battle}>
      <ArenaLink className="button primary" to="/" aria-keyshortcuts="n">
        {t("newBattle")}
        <ShortcutHint>N</ShortcutHint>
      </ArenaLink>
      <LeaderboardLink />
      {battle.excluded !== "withdrawn" && (
        <button
          type="button"
          className="button quiet"
          title={t("withdrawHint")}
          disabled={actions.isPending}
          onClick={actions.withdraw}
        >
          <Undo2 /> {t("withdraw")}
        </button>
      )}
    </VoteResult>
  );
}
