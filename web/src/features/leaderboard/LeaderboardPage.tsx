import { useState } from "react";
import { useTranslation } from "react-i18next";
import { hasVotes } from "@/analytics/standings";
import { getNotes } from "@/api/messages";
import { useArena } from "@/api/session";
import { SearchInput, SelectOptions } from "@/components/inputs";
import { ErrorNotice, Notice } from "@/components/Notice";
import { Page } from "@/components/Page";
import { SegmentedControl } from "@/components/SegmentedControl";
import { ServerText } from "@/components/ServerText";
import { EmptyState, QueryFallback } from "@/components/States";
import { StartBattleLink } from "@/voting/links";
import { JudgeNotice, StoppingAdvice } from "./explanations";
import styles from "./Leaderboard.module.css";
import { type Leaderboard, RATING_METHODS, useLeaderboard, useLeaderboardParams } from "./queries";
import { StandingsTable } from "./StandingsTable";

/** The codes of the notes whose content `JudgeNotice` and the table badges already display. */
const REDUNDANT_NOTE_CODES = new Set([
  "ratings_judge_assisted",
  "assist_judge_disagrees",
  "assist_no_human_votes",
]);

export default function LeaderboardPage() {
  const { t } = useTranslation("leaderboard");
  const { method } = useLeaderboardParams();
  const { data, error, refetch } = useLeaderboard();
  return (
    <Page title={t("nav")} subtitle={t(`description.${method}`)}>
      <LeaderboardControls leaderboard={data} />
      {data && <ErrorNotice error={error} />}
      {data ? (
        <LeaderboardResults leaderboard={data} />
      ) : (
        <QueryFallback error={error} onRetry={refetch} />
      )}
    </Page>
  );
}

function LeaderboardResults({ leaderboard }: { leaderboard: Leaderboard }) {
  const { t } = useTranslation("leaderboard");
  const [searchText, setSearchText] = useState("");
  const ratedStandings = leaderboard.models.filter(hasVotes);
  const unratedModels = leaderboard.models
    .filter((standing) => !ratedStandings.includes(standing))
    .map((standing) => standing.model);
  const groups = [...new Set(ratedStandings.map((standing) => standing.group))];
  const exclusionSummaries = Object.entries(leaderboard.excluded).map(
    ([reason, count]) =>
      `${t(`voting:exclusionReason.${reason}`, reason.replaceAll("_", " "))} (${count})`,
  );
  return (
    <>
      {ratedStandings.length === 0 ? (
        <EmptyState title={t("empty.title")} hint={t("empty.hint")}>
          <StartBattleLink />
        </EmptyState>
      ) : (
        <div className="row space-between">
          <p className={styles.summary}>
            <strong>{t("votes", { count: leaderboard.votes })}</strong> ·{" "}
            {t("models", { count: ratedStandings.length })} ·{" "}
            {leaderboard.source === "human" || leaderboard.assist
              ? t(leaderboard.assist ? "fromBoth" : "fromPeople")
              : t("from", { source: leaderboard.source })}
          </p>
          {(ratedStandings.length > 15 || searchText) && (
            <SearchInput label={t("search")} value={searchText} onChange={setSearchText} />
          )}
        </div>
      )}
      {ratedStandings.length > 0 && <JudgeNotice leaderboard={leaderboard} />}
      {groups.length > 1 && <Notice>{t("disconnectedGroups")}</Notice>}
      {groups.map((group) => (
        <StandingsTable
          key={group}
          title={groups.length > 1 ? t("group", { group }) : undefined}
          standings={ratedStandings.filter((standing) => standing.group === group)}
          searchText={searchText}
        />
      ))}
      {ratedStandings.length > 0 && <StoppingAdvice leaderboard={leaderboard} />}
      <ul className={styles.notes}>
        {getNotes(leaderboard)
          .filter((note) => !REDUNDANT_NOTE_CODES.has(note.code))
          .map((note) => (
            <li key={note.text}>
              <ServerText message={note} />
            </li>
          ))}
        {exclusionSummaries.length > 0 && (
          <li>{t("excluded", { list: exclusionSummaries.join(" · ") })}</li>
        )}
        {unratedModels.length > 0 && <li>{t("unrated", { list: unratedModels.join(" · ") })}</li>}
        {ratedStandings.some((standing) => standing.provisional) && <li>{t("provisionalHint")}</li>}
        {ratedStandings.some((standing) => standing.lower != null) && <li>{t("footnote")}</li>}
      </ul>
    </>
  );
}

function LeaderboardControls({ leaderboard }: { leaderboard?: Leaderboard }) {
  const { t } = useTranslation("leaderboard");
  const arena = useArena();
  const { method, setMethod, category, setCategory, judge, setJudge } = useLeaderboardParams();
  // The URL may contain a category that the arena does not list.
  const categories = [...new Set([...arena.categories, category])].filter(Boolean);
  // The leaderboard may have become judge-assisted since `arena.sources` was fetched.
  const assistSources = leaderboard?.assist
    ? ["human", ...Object.keys(leaderboard.assist.judges)]
    : [];
  const sources = [...new Set([...arena.sources, ...assistSources, judge])]
    .filter(Boolean)
    .sort((a, b) => Number(b === "human") - Number(a === "human"));
  return (
    <div className="row">
      <SegmentedControl
        label={t("methodLabel")}
        options={RATING_METHODS.map((value) => ({ value, label: t(`method.${value}`) }))}
        value={method}
        onChange={setMethod}
      />
      {categories.length > 0 && (
        <select
          aria-label={t("category")}
          value={category}
          onChange={(event) => setCategory(event.target.value)}
        >
          <option value="">{t("allCategories")}</option>
          <SelectOptions values={categories} />
        </select>
      )}
      {(sources.length > 1 || judge) && (
        <SegmentedControl
          label={t("source")}
          options={[
            { value: "", label: t("bestEstimate") },
            ...sources.map((value) => ({
              value,
              label: value === "human" ? t("people") : t("singleJudge", { judge: value }),
            })),
          ]}
          value={judge}
          onChange={setJudge}
        />
      )}
    </div>
  );
}
