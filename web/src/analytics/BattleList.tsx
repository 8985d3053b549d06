import { useTranslation } from "react-i18next";
import type { Schemas } from "@/api/client";
import { formatDateTime, joinDetails } from "@/i18n/format";
import { ArenaLink } from "@/routing/links";
import styles from "./BattleList.module.css";
import { translateSourceName } from "./standings";

type Vote = Schemas["LoggedVote"];

export function BattleList({
  battles,
  showReasons = false,
}: {
  battles: Vote[];
  showReasons?: boolean;
}) {
  const { t } = useTranslation("analytics");
  return (
    <ol className={styles.list} aria-label={t("battleList.title")}>
      {battles.map((vote) => (
        <li key={vote.position}>
          <ArenaLink to={`/battles/${vote.position}`}>
            <VoteOutcome vote={vote} />
          </ArenaLink>
          <VoteMetadata vote={vote} />
          {vote.excerpt && (
            <p className={styles.excerpt} dir="auto">
              {vote.excerpt}
            </p>
          )}
          {showReasons && <JudgeReasons vote={vote} />}
        </li>
      ))}
    </ol>
  );
}

/** Returns the winner of `vote`, or "none" for a failed judgment, which is stored as a tie. */
export const getVoteResult = (vote: Vote) =>
  vote.excluded === "judge_failed" ? "none" : vote.winner;

export function VoteOutcome({ vote }: { vote: Vote }) {
  const { t } = useTranslation("analytics");
  const result = getVoteResult(vote);
  const [first, second] =
    result === "model_b" ? [vote.model_b, vote.model_a] : [vote.model_a, vote.model_b];
  return (
    <span className={styles.outcome}>
      <bdi data-won={result.startsWith("model")}>{first}</bdi>{" "}
      <span className="muted">{t(`battleList.outcome.${result}`)}</span> <bdi>{second}</bdi>
    </span>
  );
}

export function VoteMetadata({ vote }: { vote: Vote }) {
  const { t } = useTranslation("analytics");
  const { excluded } = vote;
  const metadata = [
    vote.count !== 1 && t("votes", { count: vote.count }),
    vote.category,
    vote.language,
    vote.excerpt === null && vote.prompt_id && t("battleList.prompt", { id: vote.prompt_id }),
    translateSourceName(vote.source),
    vote.time && formatDateTime(vote.time),
  ];
  const exclusionReason =
    excluded &&
    t([`battleList.excluded.${excluded}`, `voting:exclusionReason.${excluded}`], {
      defaultValue: "{{excluded}}",
      excluded,
    });
  return (
    <span className={styles.metadata}>
      {exclusionReason && (
        <span className="badge">{t("battleList.notRated", { reason: exclusionReason })}</span>
      )}
      {joinDetails(metadata)}
    </span>
  );
}

export function JudgeReasons({ vote }: { vote: Vote }) {
  const { t } = useTranslation("analytics");
  return [...vote.reasons.entries()].map(([index, { judge, winner, reason }]) => (
    <blockquote key={index} className={styles.quote}>
      <strong>
        {t("charts:nameValue", {
          name: judge,
          value: t(winner ? `voting:vote.${winner}` : "battleList.unreadable"),
        })}
      </strong>{" "}
      <span className="muted">{t("battleList.sides", { a: vote.model_a, b: vote.model_b })}</span>
      <p dir="auto">{reason}</p>
    </blockquote>
  ));
}
