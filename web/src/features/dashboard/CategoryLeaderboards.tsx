import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { buildRatedVoteParams, useScope } from "@/analytics/scope";
import { translateSourceName } from "@/analytics/standings";
import { ChartCard } from "@/charts/ChartCard";
import { ErrorNotice } from "@/components/Notice";
import { LoadingState } from "@/components/States";
import { formatInterval, formatRating } from "@/i18n/format";
import styles from "./Dashboard.module.css";
import { useCategoryLeaderboards } from "./queries";

const LEADER_COUNT = 5;

interface Props {
  models: string[];
  source: string;
  /** Whether the dashboard data matches the current filters, rather than being placeholder data. */
  isFresh: boolean;
}

/** Charts the top models of each category. The table view lists all of `models`. */
export function CategoryLeaderboards({ models, source, isFresh }: Props) {
  const { t } = useTranslation("dashboard");
  const { buildUrl } = useScope();
  const { data, error } = useCategoryLeaderboards(isFresh);
  const leaderboards = data ?? [];
  const buildBattlesUrl = (leaderboard: (typeof leaderboards)[number], model: string) =>
    buildUrl("/battles", {
      model,
      category: leaderboard.category,
      ...buildRatedVoteParams(leaderboard.source),
    });
  return (
    <ChartCard
      title={t("categoryLeaderboards.title")}
      hint={t("categoryLeaderboards.hint")}
      wide
      getTable={() => ({
        headers: [t("analytics:model"), ...leaderboards.map((leaderboard) => leaderboard.category)],
        rows: models.map((model) => [
          model,
          ...leaderboards.map((leaderboard) => {
            const standing = leaderboard.standings.find((candidate) => candidate.model === model);
            return standing
              ? {
                  text: `#${standing.rank} · ${formatRating(standing.rating)}`,
                  to: buildBattlesUrl(leaderboard, model),
                }
              : formatRating(null);
          }),
        ]),
      })}
    >
      <ErrorNotice error={error} />
      {!data && !error && <LoadingState />}
      <div className={styles.leaderboards}>
        {leaderboards.map((leaderboard) => {
          const leaders = leaderboard.standings.slice(0, LEADER_COUNT);
          const minRating = Math.min(...leaders.map((standing) => standing.lower));
          const maxRating = Math.max(...leaders.map((standing) => standing.upper));
          const getOffset = (rating: number) =>
            `${(100 * (rating - minRating)) / (maxRating - minRating)}%`;
          return (
            <div key={leaderboard.category}>
              <h3>
                <Link to={buildUrl("/dashboard", { category: leaderboard.category })}>
                  {leaderboard.category}
                </Link>
                <span className="muted">
                  {leaderboard.source !== source && `${translateSourceName(leaderboard.source)} · `}
                  {t("analytics:votes", { count: leaderboard.votes })}
                </span>
              </h3>
              {leaders.map((standing) => (
                <Link
                  key={standing.model}
                  to={buildBattlesUrl(leaderboard, standing.model)}
                  title={`${standing.model}: ${formatInterval(standing.lower, standing.upper)}`}
                >
                  <span className="muted">{standing.rank}</span>
                  <span>{standing.model}</span>
                  <span className={styles.interval}>
                    <b
                      style={{
                        left: getOffset(standing.lower),
                        width: getOffset(minRating + standing.upper - standing.lower),
                      }}
                    />
                    <i style={{ left: getOffset(standing.rating) }} />
                  </span>
                  {formatRating(standing.rating)}
                </Link>
              ))}
            </div>
          );
        })}
      </div>
    </ChartCard>
  );
}
