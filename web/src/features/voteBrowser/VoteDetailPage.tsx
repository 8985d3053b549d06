import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { useParams } from "react-router";
import { getVoteResult, JudgeReasons, VoteMetadata, VoteOutcome } from "@/analytics/BattleList";
import battleListStyles from "@/analytics/BattleList.module.css";
import { api, unwrapResponse } from "@/api/client";
import { Page } from "@/components/Page";
import { EmptyState, QueryFallback } from "@/components/States";
import { Turn } from "@/voting/Turn";

export default function VoteDetailPage() {
  const { t } = useTranslation("voteBrowser");
  const position = Number(useParams().position);
  const { data, error, refetch } = useQuery({
    queryKey: ["vote", position],
    queryFn: () =>
      unwrapResponse(api.GET("/api/v1/votes/{position}", { params: { path: { position } } })),
  });
  if (!data) return <QueryFallback error={error} onRetry={refetch} />;
  const { vote, turns } = data;
  const renderPromptField = (field: "system" | "reference") =>
    data[field] && (
      <blockquote className={battleListStyles.quote}>
        <strong>{t(field)}</strong>
        <p dir="auto">{data[field]}</p>
      </blockquote>
    );
  return (
    <Page
      title={t("voteTitle", { position })}
      subtitle={<VoteOutcome vote={vote} />}
      actions={<VoteMetadata vote={vote} />}
    >
      <JudgeReasons vote={vote} />
      {renderPromptField("system")}
      {[...turns.entries()].map(([index, turn]) => (
        <Turn
          key={index}
          {...turn}
          prompt={turn.prompt || t("noPrompt")}
          modelA={vote.model_a}
          modelB={vote.model_b}
          winner={getVoteResult(vote)}
          winnerLabel={t("winner")}
        />
      ))}
      {renderPromptField("reference")}
      {!turns.length && <EmptyState title={t("noText.title")} hint={t("noText.hint")} />}
    </Page>
  );
}
