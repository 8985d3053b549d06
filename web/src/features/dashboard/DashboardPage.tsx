import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { CategoryRadarChart } from "@/analytics/CategoryRadarChart";
import { ExportDialog } from "@/analytics/ExportDialog";
import { FilterBar, FilterSelect } from "@/analytics/FilterBar";
import { RatingHistoryChart } from "@/analytics/RatingHistoryChart";
import { useBattlesUrlBuilder, useScope } from "@/analytics/scope";
import {
  formatScore,
  hasVotes,
  listScoreNames,
  type Standing,
  translateScoreName,
  translateSourceName,
} from "@/analytics/standings";
import { getNotes } from "@/api/messages";
import { hasRole, useArena } from "@/api/session";
import { ChartCard } from "@/charts/ChartCard";
import chartsStyles from "@/charts/Charts.module.css";
import { Legend } from "@/charts/Legend";
import { SHAPES } from "@/charts/palette";
import { SelectOptions } from "@/components/inputs";
import { ErrorNotice, Notice } from "@/components/Notice";
import { Page } from "@/components/Page";
import { ServerText } from "@/components/ServerText";
import { EmptyState, QueryFallback } from "@/components/States";
import { formatRating } from "@/i18n/format";
import { StartBattleLink } from "@/voting/links";
import { CategoryLeaderboards } from "./CategoryLeaderboards";
import styles from "./Dashboard.module.css";
import { FrontierChart } from "./FrontierChart";
import { HeadToHeadHeatMap } from "./HeadToHeadHeatMap";
import { type Dashboard, useDashboard } from "./queries";
import { RatingsChart } from "./RatingsChart";
import { WinGraph } from "./WinGraph";

const MODEL_LIMITS = [10, 20, 50, 200];
const DEFAULT_MODEL_LIMIT = 20;

export default function DashboardPage() {
  const { t } = useTranslation("dashboard");
  const { getParam, setParams, buildUrl, isFiltered } = useScope();
  const isAdmin = hasRole(useArena(), "admin");
  const top =
    MODEL_LIMITS.find((limit) => String(limit) === getParam("top")) ?? DEFAULT_MODEL_LIMIT;
  const { data, error, refetch, isPlaceholderData } = useDashboard(top);
  const ratedCount = data?.standings.filter(hasVotes).length ?? 0;
  const summary = data && [
    t("analytics:votes", { count: data.votes }),
    t("models", { count: ratedCount }),
    translateSourceName(data.source),
  ];
  return (
    <Page
      title={t("title")}
      subtitle={summary?.join(" · ") ?? t("components:loading")}
      actions={
        <div className="row">
          <Link className="button" to={buildUrl("/compare")}>
            {t("compare")}
          </Link>
          {isAdmin && <ExportDialog />}
        </div>
      }
    >
      <FilterBar>
        {ratedCount > 10 && (
          <FilterSelect
            label={t("modelLimit.label")}
            value={String(top)}
            options={MODEL_LIMITS.filter(
              (_, index) => (MODEL_LIMITS[index - 1] ?? 0) < ratedCount,
            ).map(String)}
            formatOption={(limit) =>
              Number(limit) < ratedCount
                ? t("modelLimit.top", { limit })
                : t("modelLimit.all", { total: ratedCount })
            }
            onChange={(limit) => setParams({ top: limit })}
          />
        )}
      </FilterBar>
      {!data && <QueryFallback error={error} onRetry={refetch} />}
      {data && <ErrorNotice error={error} />}
      {data && ratedCount > 0 && (
        <DashboardCharts data={data} top={top} isFresh={!isPlaceholderData} />
      )}
      {data && !ratedCount && isFiltered && (
        <EmptyState title={t("empty.filtered")} hint={t("empty.filteredHint")} />
      )}
      {data && !ratedCount && !isFiltered && (
        <EmptyState title={t("empty.title")} hint={t("empty.hint")}>
          <StartBattleLink />
        </EmptyState>
      )}
    </Page>
  );
}

function DashboardCharts({
  data,
  top,
  isFresh,
}: {
  data: Dashboard;
  top: number;
  isFresh: boolean;
}) {
  const { t } = useTranslation("dashboard");
  const buildBattlesUrl = useBattlesUrlBuilder(data.source);
  const ratedStandings = data.standings.filter(hasVotes);
  const ratedModels = ratedStandings.map((standing) => standing.model);
  const topStandings = ratedStandings.slice(0, top);
  const models = ratedModels.slice(0, top);
  const focusedModels = useFocusedModels(ratedModels);
  const wide = topStandings.length > DEFAULT_MODEL_LIMIT;
  const { categories: rates, head_to_head: pairs } = data;
  const focusProps = {
    focusedModels,
    otherModels: models,
    buildBattlesUrl,
    legend: <FocusLegend models={ratedModels} />,
  };
  function getWinRate(model: string, category: string) {
    const [row, column] = [rates.models.indexOf(model), rates.categories.indexOf(category)];
    return { votes: rates.votes[row]?.[column], observed: rates.observed[row]?.[column] };
  }
  return (
    <>
      {ratedStandings.some((standing) => standing.group > 1) && (
        <Notice>{t("disconnectedGroups")}</Notice>
      )}
      <div className={chartsStyles.grid} aria-busy={!isFresh}>
        <RatingsChart
          data={data}
          standings={topStandings}
          wide={wide || !data.timeline.axis}
          isFresh={isFresh}
        />
        <RatingHistoryChart
          timeline={data.timeline}
          wide={wide || !data.timeline.axis}
          height={wide ? 480 : Math.max(300, topStandings.length * 26)}
          {...focusProps}
        />
        <HeadToHeadHeatMap
          kind="observed"
          pairs={pairs}
          buildBattlesUrl={buildBattlesUrl}
          wide={wide}
        />
        <HeadToHeadHeatMap
          kind="predicted"
          pairs={pairs}
          buildBattlesUrl={buildBattlesUrl}
          wide={wide}
        />
        <HeadToHeadHeatMap
          kind="votes"
          pairs={pairs}
          buildBattlesUrl={buildBattlesUrl}
          wide={wide}
        />
        <WinGraph network={data.network} buildBattlesUrl={buildBattlesUrl} wide={wide} />
        <CategoryRadarChart categories={rates.categories} getWinRate={getWinRate} {...focusProps} />
        <FrontierChart frontiers={data.frontiers} buildBattlesUrl={buildBattlesUrl} />
        {rates.categories.length > 0 && (
          <CategoryLeaderboards models={models} source={data.source} isFresh={isFresh} />
        )}
        <ScoreTable standings={data.standings.slice(0, top)} />
      </div>
      <div className={styles.caption}>
        {getNotes(data).map((note) => (
          <p key={note.text}>
            <ServerText message={note} />
          </p>
        ))}
      </div>
    </>
  );
}

/** Returns the `models` named by the `focus` query parameter, or the first four by default. */
function useFocusedModels(models: string[]): string[] {
  const requestedModels = new Set(useScope().searchParams.getAll("focus"));
  const focusedModels = [...requestedModels]
    .filter((model) => models.includes(model))
    .slice(0, SHAPES.length);
  return focusedModels.length ? focusedModels : models.slice(0, 4);
}

/** A legend that adds and removes focused models. */
function FocusLegend({ models }: { models: string[] }) {
  const { t } = useTranslation("dashboard");
  const { setParams } = useScope();
  const focusedModels = useFocusedModels(models);
  const otherModels = models.filter((model) => !focusedModels.includes(model));
  const removeModel = (name: string) =>
    setParams({ focus: focusedModels.filter((model) => model !== name) });
  return (
    <Legend names={focusedModels} onRemove={focusedModels.length > 1 ? removeModel : undefined}>
      {otherModels.length > 0 && focusedModels.length < SHAPES.length && (
        <select
          aria-label={t("addModel")}
          value=""
          onChange={({ target }) => setParams({ focus: [...focusedModels, target.value] })}
        >
          <option value="">{t("addModel")}</option>
          <SelectOptions values={otherModels} />
        </select>
      )}
    </Legend>
  );
}

function ScoreTable({ standings }: { standings: Standing[] }) {
  const { t } = useTranslation("dashboard");
  const { buildUrl } = useScope();
  const names = listScoreNames(standings);
  return (
    <ChartCard
      title={t("scores.title")}
      hint={t(names.includes("combined") ? "scores.combined" : "scores.hint")}
      emptyMessage={!names.length && t("scores.empty")}
      wide
      getTable={() => ({
        headers: [t("analytics:model"), t("analytics:rating"), ...names.map(translateScoreName)],
        rows: standings.map((standing) => [
          { text: standing.model, to: buildUrl("/model", { name: standing.model }) },
          formatRating(hasVotes(standing) ? standing.rating : null),
          ...names.map((name) => formatScore(name, standing.scores?.[name])),
        ]),
      })}
    />
  );
}
