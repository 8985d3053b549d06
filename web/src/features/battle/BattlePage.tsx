import { useEffect, useRef } from "react";
import { useTranslation } from "react-i18next";
import { useParams } from "react-router";
import { ApiError } from "@/api/client";
import { HiddenPageHeading } from "@/components/Page";
import { EmptyState, QueryFallback } from "@/components/States";
import battleLayoutStyles from "@/voting/BattleLayout.module.css";
import { StartBattleLink } from "@/voting/links";
import { Turn } from "@/voting/Turn";
import { BattleActionBar } from "./ActionBar";
import { type Battle, useBattle } from "./queries";
import { useAnswerStream } from "./useAnswerStream";

export default function BattlePage() {
  const { t } = useTranslation("battle");
  const { data, error, refetch } = useBattle(useParams().id as string);
  if (data) return <Conversation key={data.id} battle={data} />;
  if (error instanceof ApiError && [403, 404].includes(error.status)) {
    return (
      <EmptyState level={1} title={t("notFound.title")} hint={t("notFound.hint")}>
        <StartBattleLink />
      </EmptyState>
    );
  }
  return <QueryFallback error={error} onRetry={refetch} />;
}

function Conversation({ battle }: { battle: Battle }) {
  const { t } = useTranslation("battle");
  const { text, disconnected, streamError } = useAnswerStream(battle);
  const turnListRef = useRef<HTMLDivElement>(null);
  const turnCount = battle.turns.length;

  // Scroll to a new turn once. The page does not scroll while its answers stream.
  useEffect(() => {
    if (turnCount > 1) turnListRef.current?.lastElementChild?.scrollIntoView();
  }, [turnCount]);

  return (
    <>
      <HiddenPageHeading title={t("nav")} />
      <div ref={turnListRef} className={battleLayoutStyles.turns}>
        {battle.turns.map((turn, index) => {
          const streaming = battle.status === "answering" && index === turnCount - 1;
          return (
            <Turn
              key={index}
              prompt={turn.prompt}
              a={streaming ? { text: text.a } : turn.a}
              b={streaming ? { text: text.b } : turn.b}
              modelA={battle.model_a}
              modelB={battle.model_b}
              winner={battle.excluded === "withdrawn" ? null : battle.winner}
              streaming={streaming}
            />
          );
        })}
      </div>
      <BattleActionBar battle={battle} disconnected={disconnected} streamError={streamError} />
    </>
  );
}
