import { useTranslation } from "react-i18next";
import { Notice } from "@/components/Notice";
import { ArenaLink } from "@/routing/links";
import styles from "./Leaderboard.module.css";
import type { Leaderboard } from "./queries";

const MAX_LISTED_NAMES = 3;

/**
 * Returns a function that joins the first `MAX_LISTED_NAMES` names and appends a count of the rest.
 */
function useNameListFormatter() {
  const { t, i18n } = useTranslation("leaderboard");
  return (names: string[]) => {
    const omittedCount = names.length - MAX_LISTED_NAMES;
    const parts =
      omittedCount > 1
        ? [...names.slice(0, MAX_LISTED_NAMES), t("advice.more", { count: omittedCount })]
        : names;
    return i18n.language === "zh" ? parts.join("、") : new Intl.ListFormat("en").format(parts);
  };
}

/**
 * Reports which ratings of `leaderboard` have converged, and how many more votes the others need.
 */
export function StoppingAdvice({ leaderboard }: { leaderboard: Leaderboard }) {
  const { t } = useTranslation("leaderboard", { keyPrefix: "advice" });
  const formatNames = useNameListFormatter();
  const {
    settled = [],
    unsettled = [],
    more_votes,
    neighbours = [],
    first_place,
  } = leaderboard.advice;
  const significantPairs = neighbours.filter((pair) => pair.told_apart);
  const unresolvedPair = neighbours.find((pair) => !pair.told_apart);
  const total = settled.length + unsettled.length;
  const partialKey = unsettled.length < settled.length ? "allBut" : "some";
  const sentencesByTopic = {
    settled: [
      unsettled.length === 0
        ? t("settled.all")
        : settled.length === 0
          ? t("settled.none")
          : t(`settled.${partialKey}`, {
              count: settled.length,
              total,
              list: formatNames(partialKey === "some" ? settled : unsettled),
            }),
      more_votes ? t("settled.more", { count: more_votes }) : "",
    ],
    significant: neighbours.length > 0 && [
      !unresolvedPair
        ? t("significant.all")
        : significantPairs.length === 0
          ? t("significant.none")
          : t("significant.some", {
              count: significantPairs.length,
              total: neighbours.length,
              list: formatNames(significantPairs.map((pair) => t("significant.pair", pair))),
            }),
    ],
    unresolved: unresolvedPair && [
      t(unresolvedPair.more_votes ? "unresolved.more" : "unresolved.tied", {
        ...unresolvedPair,
        count: unresolvedPair.more_votes,
      }),
    ],
    firstPlace: first_place
      ? [t("firstPlace.text", { ...first_place, count: first_place.votes })]
      : leaderboard.assist && [t("firstPlace.unavailable")],
  };
  return (
    <section className={`card ${styles.advice}`} aria-label={t("title")}>
      <h2>{t("title")}</h2>
      <dl>
        {Object.entries(sentencesByTopic).map(
          ([name, sentences]) =>
            sentences && (
              <div key={name}>
                <dt>{t(`${name}.title`)}</dt>
                <dd>{sentences.join(" ")}</dd>
              </div>
            ),
        )}
      </dl>
    </section>
  );
}

/**
 * Explains that `leaderboard` is judge-assisted or judge-only. Renders nothing for human-only
 * ratings.
 */
export function JudgeNotice({ leaderboard }: { leaderboard: Leaderboard }) {
  const { t } = useTranslation("leaderboard");
  const formatNames = useNameListFormatter();
  if (leaderboard.source === "human") return null;
  const judges = Object.entries(leaderboard.assist?.judges ?? {});
  const flaggedModels = leaderboard.models
    .filter((standing) => standing.flagged)
    .map((standing) => standing.model);
  return (
    <Notice>
      {leaderboard.assist ? (
        <>
          <strong>{t("assisted.label")}</strong>{" "}
          {t("assisted.description", {
            judges: formatNames(judges.map(([name]) => name)),
            count: judges.reduce((sum, [, judge]) => sum + judge.verdicts, 0),
          })}{" "}
          {leaderboard.assist.worth > 0 && t("assisted.worth", { count: leaderboard.assist.worth })}{" "}
          {flaggedModels.length > 0 && t("assisted.flagged", { list: formatNames(flaggedModels) })}
        </>
      ) : (
        <>
          <strong>{t("judgeOnly.label")}</strong>{" "}
          {t("judgeOnly.description", { judge: leaderboard.source })}
        </>
      )}{" "}
      <ArenaLink to="/judges">{t("analytics:judgeReportCards")}</ArenaLink>
    </Notice>
  );
}
