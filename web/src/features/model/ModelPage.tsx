import { useTranslation } from "react-i18next";
import { Link, Navigate } from "react-router";
import { FilterBar } from "@/analytics/FilterBar";
import { RatingHistoryChart } from "@/analytics/RatingHistoryChart";
import { useBattlesUrlBuilder, useScope } from "@/analytics/scope";
import {
  formatScore,
  hasVotes,
  listScoreNames,
  translateScoreName,
  translateSourceName,
} from "@/analytics/standings";
import { hasRole, useArena } from "@/api/session";
import chartsStyles from "@/charts/Charts.module.css";
import { ErrorNotice, Notice } from "@/components/Notice";
import { Page } from "@/components/Page";
import { LoadingState } from "@/components/States";
import {
  formatCount,
  formatInterval,
  formatPercent,
  formatRating,
  formatSigned,
} from "@/i18n/format";
import { FailureReport, VersionList, WorstLosses } from "./adminSections";
import styles from "./Model.module.css";
import { type Profiles, useProfiles, type WinRateRow } from "./queries";
import { StatCards } from "./StatCards";
import { MIN_CONFIDENT_VOTES, WinRateChart } from "./WinRateChart";

export default function ModelPage() {
  const { t } = useTranslation("model");
  const { getParam, buildUrl } = useScope();
  const name = getParam("name") ?? "";
  const isAdmin = hasRole(useArena(), "admin");
  const { data, error } = useProfiles([name]);
  if (!name) return <Navigate replace to={buildUrl("/dashboard")} />;
  return (
    <Page
      title={name}
      subtitle={data && t("ratedBy", { source: translateSourceName(data.source) })}
      actions={
        <div className="row">
          <Link className="button" to={buildUrl("/compare", { a: name })}>
            {t("compareWith")}
          </Link>
          <Link className="button" to={buildUrl("/battles", { model: name })}>
            {t("viewBattles")}
          </Link>
        </div>
      }
    >
      <FilterBar />
      <ErrorNotice error={error} />
      {data ? <ModelProfile data={data} /> : !error && <LoadingState />}
      {isAdmin ? (
        <>
          <WorstLosses model={name} />
          <FailureReport model={name} />
          <VersionList model={name} />
        </>
      ) : (
        <Notice>{t("forAdmins")}</Notice>
      )}
    </Page>
  );
}

function ModelProfile({ data }: { data: Profiles }) {
  const { t } = useTranslation("model");
  const buildBattlesUrl = useBattlesUrlBuilder(data.source);
  const [profile] = data.profiles;
  if (!profile) return null;
  const { standing, categories, opponents } = profile;
  const { model } = standing;
  const isRated = hasVotes(standing);
  const rankRange = t("rankRange", { best: standing.rank_best, worst: standing.rank_worst });
  const results = {
    win: standing.wins,
    loss: standing.losses,
    tie: standing.ties,
    both_bad: standing.both_bad,
  };
  const resultLinks = Object.entries(results).map(([result, count]) => (
    <Link key={result} to={buildBattlesUrl({ model, result })}>
      {t(`result.${result}`, { total: formatCount(count) })}
    </Link>
  ));
  return (
    <>
      <StatCards
        stats={[
          [
            t("analytics:rating"),
            formatRating(isRated ? standing.rating : null),
            isRated &&
              t("confidenceInterval", { interval: formatInterval(standing.lower, standing.upper) }),
          ],
          [
            t("rank"),
            isRated
              ? t("rankOf", { rank: standing.rank, models: data.models })
              : formatRating(null),
            standing.provisional
              ? t("analytics:provisional")
              : standing.rank_best < standing.rank_worst && rankRange,
          ],
          [t("analytics:winRate"), formatPercent(standing.win_rate), t("tieAsHalf")],
          [t("analytics:voteCount"), formatCount(standing.votes), resultLinks],
        ]}
      />
      {listScoreNames([standing]).length > 0 && (
        <StatCards
          stats={listScoreNames([standing]).map((name) => [
            translateScoreName(name),
            formatScore(name, standing.scores?.[name]),
          ])}
        />
      )}
      <div className={chartsStyles.grid}>
        <WinRateChart
          title={t("categories.title")}
          hint={t("categories.hint")}
          emptyMessage={t("analytics:radar.empty")}
          rowHeader={t("analytics:filter.category")}
          winRates={categories.toSorted((a, b) => computeResidual(b) - computeResidual(a))}
          buildRowUrl={(category) => buildBattlesUrl({ model, category })}
          summary={<CategoryExtremes categories={categories} />}
        />
        <WinRateChart
          title={t("opponents.title")}
          hint={t("opponents.hint")}
          emptyMessage={t("opponents.empty")}
          rowHeader={t("opponent")}
          winRates={opponents}
          buildRowUrl={(opponent) => buildBattlesUrl({ model, opponent })}
        />
        <RatingHistoryChart
          timeline={data.timeline}
          focusedModels={[model]}
          buildBattlesUrl={buildBattlesUrl}
          height={240}
          wide
        />
      </div>
    </>
  );
}

const computeResidual = ({ observed, predicted }: WinRateRow) => observed - (predicted ?? observed);

/**
 * Displays the `categories` with the highest and lowest residual (observed minus predicted win
 * rate).
 */
function CategoryExtremes({ categories }: { categories: WinRateRow[] }) {
  const { t } = useTranslation("model");
  const rankedCategories = categories
    .filter(({ votes }) => votes >= MIN_CONFIDENT_VOTES)
    .sort((a, b) => computeResidual(b) - computeResidual(a));
  if (rankedCategories.length < 2) return null;
  return (
    <dl className={styles.extremes}>
      {Object.entries({ strongest: rankedCategories[0], weakest: rankedCategories.at(-1) }).map(
        ([extreme, winRate]) =>
          winRate && (
            <div key={extreme}>
              <dt>{t(`categories.${extreme}`)}</dt>
              <dd>
                <strong>{winRate.name}</strong>{" "}
                {t("categories.margin", {
                  margin: formatSigned(100 * computeResidual(winRate)),
                  votes: t("analytics:votes", { count: winRate.votes }),
                })}
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}
