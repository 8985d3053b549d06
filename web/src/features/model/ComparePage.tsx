import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { CategoryRadarChart } from "@/analytics/CategoryRadarChart";
import { FilterBar, FilterSelect } from "@/analytics/FilterBar";
import { useFilterChoices } from "@/analytics/queries";
import { RatingHistoryChart } from "@/analytics/RatingHistoryChart";
import { useBattlesUrlBuilder, useScope } from "@/analytics/scope";
import {
  formatScore,
  listScoreNames,
  type Standing,
  translateScoreName,
  translateSourceName,
} from "@/analytics/standings";
import { ChartCard } from "@/charts/ChartCard";
import chartsStyles from "@/charts/Charts.module.css";
import { Legend } from "@/charts/Legend";
import { ErrorNotice } from "@/components/Notice";
import { Page } from "@/components/Page";
import { EmptyState, LoadingState } from "@/components/States";
import {
  formatCount,
  formatInterval,
  formatPercent,
  formatRating,
  formatSigned,
} from "@/i18n/format";
import styles from "./Model.module.css";
import { type Profiles, useProfiles } from "./queries";
import { StatCards } from "./StatCards";
import { WinRateChart } from "./WinRateChart";

export default function ComparePage() {
  const { t } = useTranslation("model");
  const { getParam, setParams } = useScope();
  const models = useFilterChoices().data?.models ?? [];
  const [a = "", b = ""] = [getParam("a"), getParam("b")];
  const { data, error, isEnabled } = useProfiles([a, b]);
  return (
    <Page
      title={t("compare.title")}
      subtitle={data && t("ratedBy", { source: translateSourceName(data.source) })}
    >
      <FilterBar>
        {(["a", "b"] as const).map((side) => (
          <FilterSelect
            key={side}
            label={t(`compare.${side}`)}
            emptyLabel={t("compare.choose")}
            value={getParam(side)}
            options={models.filter((model) => model !== (side === "a" ? b : a))}
            onChange={(model) => setParams({ [side]: model })}
          />
        ))}
      </FilterBar>
      <ErrorNotice error={error} />
      {!isEnabled && <EmptyState title={t("compare.empty")} hint={t("compare.hint")} />}
      {data ? <Comparison data={data} a={a} b={b} /> : isEnabled && !error && <LoadingState />}
    </Page>
  );
}

function Comparison({ data, a, b }: { data: Profiles; a: string; b: string }) {
  const { t } = useTranslation("model");
  const { buildUrl } = useScope();
  const buildBattlesUrl = useBattlesUrlBuilder(data.source);
  const { duel: headToHead, profiles } = data;
  if (!headToHead) return null;
  const { gap } = headToHead;
  const standings = profiles.map((profile) => profile.standing);
  const [first, second] = gap && gap.points < 0 ? [b, a] : [a, b];
  const conclusionKey = !gap
    ? "disconnected"
    : gap.lower > 0 || gap.upper < 0
      ? "ahead"
      : "inconclusive";
  const probabilityText =
    gap &&
    (gap.probability > 0.999
      ? `> ${formatPercent(0.999)}`
      : gap.probability < 0.001
        ? `< ${formatPercent(0.001)}`
        : formatPercent(gap.probability));
  const record = {
    won: formatCount(headToHead.wins),
    lost: formatCount(headToHead.losses),
    tied: formatCount(headToHead.votes - headToHead.wins - headToHead.losses),
  };
  const columns: [string, (standing: Standing) => string][] = [
    [t("analytics:rating"), (standing) => formatRating(standing.rating)],
    [t("analytics:interval"), (standing) => formatInterval(standing.lower, standing.upper)],
    [t("rank"), (standing) => formatCount(standing.rank)],
    [t("analytics:winRate"), (standing) => formatPercent(standing.win_rate)],
    [t("analytics:voteCount"), (standing) => formatCount(standing.votes)],
    ...listScoreNames(standings).map((name): (typeof columns)[number] => [
      translateScoreName(name),
      (standing) => formatScore(name, standing.scores?.[name]),
    ]),
  ];
  const focusProps = { focusedModels: [a, b], legend: <Legend names={[a, b]} />, buildBattlesUrl };
  return (
    <>
      <p className={styles.conclusion}>{t(`compare.${conclusionKey}`, { first, second })}</p>
      <StatCards
        stats={[
          [
            t("compare.lead", { a }),
            formatSigned(gap?.points),
            gap &&
              t("confidenceInterval", {
                interval: t("compare.range", {
                  lower: formatSigned(gap.lower),
                  upper: formatSigned(gap.upper),
                }),
              }),
          ],
          [t("compare.probability", { a }), probabilityText ?? formatPercent(null)],
          [
            t("compare.headToHead", { a }),
            formatPercent(headToHead.observed),
            t("charts:nameValue", {
              name: t("analytics:predicted"),
              value: formatPercent(headToHead.predicted),
            }),
          ],
          [
            t("compare.votes"),
            formatCount(headToHead.votes),
            <Link key="all" to={buildBattlesUrl({ model: a, opponent: b })}>
              {t("analytics:record", record)}
            </Link>,
          ],
        ]}
      />
      <div className={chartsStyles.grid}>
        <ChartCard
          title={t("compare.summary")}
          getTable={() => ({
            headers: [t("analytics:model"), ...columns.map(([name]) => name)],
            rows: standings.map((standing) => [
              { text: standing.model, to: buildUrl("/model", { name: standing.model }) },
              ...columns.map(([, formatCell]) => formatCell(standing)),
            ]),
          })}
          wide
        />
        <WinRateChart
          title={t("compare.categories")}
          hint={t("compare.categoriesHint", { a, b })}
          emptyMessage={t(headToHead.votes ? "analytics:radar.empty" : "compare.noBattles")}
          rowHeader={t("analytics:filter.category")}
          winRates={headToHead.categories.toSorted((x, y) => y.observed - x.observed)}
          buildRowUrl={(category) => buildBattlesUrl({ model: a, opponent: b, category })}
        />
        <CategoryRadarChart
          categories={[
            ...new Set(profiles.flatMap((profile) => profile.categories.map(({ name }) => name))),
          ]}
          getWinRate={(model, category) =>
            profiles[model === a ? 0 : 1]?.categories.find(({ name }) => name === category)
          }
          {...focusProps}
        />
        <RatingHistoryChart timeline={data.timeline} height={260} wide {...focusProps} />
      </div>
    </>
  );
}
