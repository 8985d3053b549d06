import { useTranslation } from "react-i18next";
import { useBattlesUrlBuilder, useScope } from "@/analytics/scope";
import type { Standing } from "@/analytics/standings";
import { ChartCard } from "@/charts/ChartCard";
import { IntervalChart } from "@/charts/IntervalChart";
import { ErrorNotice } from "@/components/Notice";
import { formatCount, formatInterval, formatRating } from "@/i18n/format";
import { type Dashboard, useOnlineElo, useStyleControlledStandings } from "./queries";

interface Props {
  data: Dashboard;
  standings: Standing[];
  wide: boolean;
  /** Whether the dashboard data matches the current filters, rather than being placeholder data. */
  isFresh: boolean;
}

/** Plots the Bradley-Terry, style-controlled and online Elo ratings of `standings`. */
export function RatingsChart({ data, standings, wide, isFresh }: Props) {
  const { t } = useTranslation("dashboard");
  const { buildUrl } = useScope();
  const buildBattlesUrl = useBattlesUrlBuilder(data.source);
  // Online Elo depends on vote order, which aggregated votes without dates do not have.
  const hasVoteOrder = data.timeline.axis !== null;
  const eloQuery = useOnlineElo(hasVoteOrder && isFresh);
  const eloByModel = new Map(Object.entries((hasVoteOrder && isFresh && eloQuery.data) || {}));
  const styleQuery = useStyleControlledStandings(isFresh);
  const styleStandingByModel = new Map(
    isFresh ? styleQuery.data?.map((standing) => [standing.model, standing]) : [],
  );
  const getRatingWithBounds = (standing?: Standing) => [
    standing?.rating,
    standing?.lower,
    standing?.upper,
  ];
  type RatingWithBounds = (number | null | undefined)[];
  const methods: [string, (standing: Standing) => RatingWithBounds][] = [
    [t("ratings.plain"), getRatingWithBounds],
    [
      t("ratings.style"),
      (standing) => getRatingWithBounds(styleStandingByModel.get(standing.model)),
    ],
    [t("ratings.elo"), (standing) => [eloByModel.get(standing.model)]],
  ];
  const availableMethods = methods.filter(([, getRating]) =>
    standings.some((standing) => getRating(standing)[0] != null),
  );
  const formatRatingWithBounds = ([value, lower, upper]: RatingWithBounds) =>
    lower == null
      ? formatRating(value)
      : `${formatRating(value)} (${formatInterval(lower, upper)})`;
  const getDetails = (standing: Standing) => () => ({
    lines: [
      standing.model,
      ...availableMethods.map(([name, getRating]) =>
        t("charts:nameValue", { name, value: formatRatingWithBounds(getRating(standing)) }),
      ),
      t("analytics:votes", { count: standing.votes }),
      ...(standing.provisional ? [t("analytics:provisional")] : []),
    ],
    to: buildBattlesUrl({ model: standing.model }),
  });
  return (
    <ChartCard
      title={t("ratings.title")}
      hint={t("ratings.hint")}
      wide={wide}
      getTable={() => ({
        headers: [
          t("analytics:model"),
          ...availableMethods.map(([name]) => name),
          t("analytics:voteCount"),
        ],
        rows: standings.map((standing) => [
          { text: standing.model, to: buildUrl("/model", { name: standing.model }) },
          ...availableMethods.map(([, getRating]) => formatRatingWithBounds(getRating(standing))),
          { text: formatCount(standing.votes), to: buildBattlesUrl({ model: standing.model }) },
        ]),
      })}
    >
      <IntervalChart
        label={t("ratings.title")}
        rows={standings.map((standing) => standing.model)}
        formatValue={formatRating}
        reserveAllLanes={hasVoteOrder}
        series={methods.map(([name, getRating]) => ({
          name,
          marks: standings.flatMap((standing, row) => {
            const [value, lower, upper] = getRating(standing);
            return value == null
              ? []
              : [
                  {
                    row,
                    value,
                    lower,
                    upper,
                    faint: standing.provisional,
                    getDetails: getDetails(standing),
                  },
                ];
          }),
        }))}
      />
      <ErrorNotice error={styleQuery.error ?? eloQuery.error} />
    </ChartCard>
  );
}
