import { useTranslation } from "react-i18next";
import type { Standing } from "@/analytics/standings";
import { formatInterval, formatNumber, formatRating, formatWholePercent } from "@/i18n/format";
import { ModelLink } from "@/routing/links";
import styles from "./Leaderboard.module.css";

const COUNT_COLUMNS = ["votes", "wins", "losses", "ties", "both_bad"] as const;
const PRIMARY_SCORES = ["resolution_rate", "combined"];

/** A table of one connected group of `standings`. `searchText` filters the rows by model name. */
export function StandingsTable({
  title,
  standings,
  searchText,
}: {
  title?: string;
  standings: Standing[];
  searchText: string;
}) {
  const { t } = useTranslation("leaderboard");
  const scale = buildRatingScale(standings);
  const matchingStandings = standings.filter((standing) =>
    standing.model.toLowerCase().includes(searchText.trim().toLowerCase()),
  );
  const scoreNames = new Set(standings.flatMap((standing) => Object.keys(standing.scores ?? {})));
  const primaryScores = PRIMARY_SCORES.filter((name) => scoreNames.has(name));
  const otherScores = [...scoreNames].filter((name) => !primaryScores.includes(name));
  const hasControlledRatings = standings.some((standing) => standing.controlled_rating != null);
  const hasJudgeVotes = standings.some((standing) => standing.judge_votes);

  return (
    <>
      {title && <h2>{title}</h2>}
      <section className={styles.standings} aria-label={title ?? t("nav")} tabIndex={0}>
        <table className="table">
          <thead>
            <tr>
              <th className={styles.rank}>{t("column.rank")}</th>
              <th>{t("column.model")}</th>
              <th className="number">{t("column.rating")}</th>
              <th className={styles.plot}>
                {t("column.interval")}
                <RatingAxis scale={scale} />
              </th>
              {primaryScores.map((name) => (
                <th key={name} className="number">
                  {t(`score.${name}`)}
                </th>
              ))}
              {hasControlledRatings && <th className="number">{t("method.style")}</th>}
              {hasJudgeVotes && <th className="number">{t("column.judge_votes")}</th>}
              {[...COUNT_COLUMNS, "win_rate"].map((name) => (
                <th key={name} className="number">
                  {t(`column.${name}`)}
                </th>
              ))}
              {otherScores.map((name) => (
                <th key={name} className="number">
                  {t(`score.${name}`, name.replaceAll("_", " "))}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {matchingStandings.map((standing) => (
              <tr key={standing.model}>
                <td className={styles.rank}>
                  <strong data-first={standing.rank === 1 && !standing.provisional}>
                    {standing.rank}
                  </strong>{" "}
                  {standing.rank_best !== standing.rank_worst && (
                    <small title={t("rankRange")}>
                      {standing.rank_best}–{standing.rank_worst}
                    </small>
                  )}
                </td>
                <th scope="row" className={styles.model}>
                  <ModelLink name={standing.model} />{" "}
                  {standing.provisional && <span className="badge">{t("provisional")}</span>}
                  {standing.flagged && (
                    <span className={`badge ${styles.flag}`} title={t("flaggedHint")}>
                      {t("flagged")}
                    </span>
                  )}
                  {standing.votes === 0 && <span className="badge">{t("judgeOnlyBadge")}</span>}
                </th>
                <td className="number">
                  <strong>{formatRating(standing.rating)}</strong>{" "}
                  {standing.lower != null && standing.upper != null && (
                    <small>±{formatRating((standing.upper - standing.lower) / 2)}</small>
                  )}
                </td>
                <td className={styles.plot}>
                  <IntervalBar standing={standing} scale={scale} />
                </td>
                {primaryScores.map((name) => (
                  <td key={name} className="number">
                    {formatWholePercent(standing.scores?.[name])}
                  </td>
                ))}
                {hasControlledRatings && (
                  <td className="number">{formatRating(standing.controlled_rating)}</td>
                )}
                {hasJudgeVotes && <td className="number">{formatNumber(standing.judge_votes)}</td>}
                {COUNT_COLUMNS.map((name) => (
                  <td key={name} className="number">
                    {formatNumber(standing[name])}
                  </td>
                ))}
                <td className="number">{formatWholePercent(standing.win_rate)}</td>
                {otherScores.map((name) => (
                  <td key={name} className="number">
                    {formatNumber(standing.scores?.[name], { maximumSignificantDigits: 3 })}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {matchingStandings.length === 0 && <p className={styles.emptyMessage}>{t("noMatch")}</p>}
      </section>
    </>
  );
}

export interface RatingScale {
  ticks: number[];
  /** Returns the position of `rating` as a percentage of the axis width. */
  getOffsetPercent: (rating: number) => number;
}

/**
 * Builds an axis for `standings`. Provisional intervals are ignored if two or more models are
 * established.
 */
function buildRatingScale(standings: Standing[]): RatingScale {
  const established = standings.filter((standing) => !standing.provisional);
  const bounds = (established.length > 1 ? established : standings).flatMap((standing) => [
    standing.lower,
    standing.upper,
  ]);
  const values = [...bounds, ...standings.map((standing) => standing.rating)].filter(
    (value) => value != null,
  );
  const [minRating, maxRating] = [Math.min(...values), Math.max(...values)];
  const margin = Math.max((maxRating - minRating) * 0.05, 10);
  const [axisStart, span] = [minRating - margin, maxRating - minRating + 2 * margin];
  const unit = 10 ** Math.floor(Math.log10(span / 5));
  const step = unit * ([1, 2, 5].find((multiplier) => multiplier * unit >= span / 5) ?? 10);
  const firstTick = Math.ceil(axisStart / step) * step;
  const ticks = [0, 1, 2, 3, 4]
    .map((index) => firstTick + index * step)
    .filter((tick) => tick < axisStart + span);
  return { ticks, getOffsetPercent: (rating) => (100 * (rating - axisStart)) / span };
}

function RatingAxis({ scale }: { scale: RatingScale }) {
  return (
    <div className={styles.axis} aria-hidden="true">
      {scale.ticks.map((tick) => (
        <span key={tick} style={{ left: `${scale.getOffsetPercent(tick)}%` }}>
          {tick}
        </span>
      ))}
    </div>
  );
}

function IntervalBar({ standing, scale }: { standing: Standing; scale: RatingScale }) {
  const { rating, lower, upper, provisional } = standing;
  const hasBounds = lower != null && upper != null;
  const label = hasBounds ? formatInterval(lower, upper) : formatRating(rating ?? 0);
  return (
    <div
      className={styles.interval}
      role="img"
      aria-label={label}
      title={label}
      data-provisional={provisional}
    >
      {scale.ticks.map((tick) => (
        <i key={tick} style={{ left: `${scale.getOffsetPercent(tick)}%` }} />
      ))}
      {hasBounds && (
        <span
          className={styles.bar}
          style={{
            left: `${scale.getOffsetPercent(lower)}%`,
            right: `${100 - scale.getOffsetPercent(upper)}%`,
          }}
        />
      )}
      {rating != null && (
        <span className={styles.marker} style={{ left: `${scale.getOffsetPercent(rating)}%` }} />
      )}
    </div>
  );
}
