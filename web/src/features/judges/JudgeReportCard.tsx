import { useTranslation } from "react-i18next";
import type { Schemas } from "@/api/client";
import styles from "./Judges.module.css";

type ReportCard = Schemas["ReportCard"];
type Rate = ReportCard["agreement"];

export function JudgeReportCard({ card }: { card: ReportCard }) {
  const { t } = useTranslation("judges");
  return (
    <section className={`card ${styles.card}`} aria-label={card.judge}>
      <header className="row space-between">
        <div>
          <h2>{card.judge}</h2>
          <p className={styles.caption}>
            {t("verdicts", { count: card.verdicts })} · {t("overlap", { count: card.battles })}
          </p>
        </div>
        {card.worth != null && (
          <p className={styles.worth}>
            {card.worth > 0 ? t("worth", { count: card.worth }) : t("zeroWorth")}
          </p>
        )}
      </header>
      <MetricRow name="agreement" judge={card.agreement} people={card.people_agreement} />
      <MetricRow name="decisive" judge={card.decisive_agreement} />
      <MetricRow name="kappa" judge={card.kappa} people={card.people_kappa} />
      <MetricRow name="side" judge={card.side_bias} people={card.people_side_bias} />
      <MetricRow name="length" judge={card.length_bias} people={card.people_length_bias} />
    </section>
  );
}

/** Displays the metric `name` for the `judge`, and for `people` if provided. */
function MetricRow({ name, judge, people }: { name: string; judge: Rate; people?: Rate }) {
  const { t } = useTranslation("judges");
  return (
    <div className={styles.metric}>
      <div>
        <h3>{t(`metric.${name}.title`)}</h3>
        <p className={styles.caption}>{t(`metric.${name}.hint`)}</p>
      </div>
      <div className={styles.rateBars}>
        <RateBar subject="judge" name={name} rate={judge} />
        {people !== undefined && <RateBar subject="people" name={name} rate={people} />}
      </div>
    </div>
  );
}

function RateBar({
  subject,
  name,
  rate,
}: {
  subject: "judge" | "people";
  name: string;
  rate: Rate;
}) {
  const { t, i18n } = useTranslation("judges");
  const isKappa = name === "kappa";
  const { format } = new Intl.NumberFormat(
    i18n.language,
    isKappa ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { style: "percent" },
  );
  // Map kappa from [-1, 1] to [0, 1], so that the midpoint of every bar is the chance level.
  const getOffsetPercent = (value: number) => 100 * (isKappa ? (value + 1) / 2 : value);
  const missingKey = ["side", "length"].includes(name) ? "unknown" : `unmeasured.${subject}`;
  return (
    <div className={styles.rateBar} data-subject={subject}>
      <span className={styles.caption}>{t(subject)}</span>
      {rate ? (
        <>
          <div className={styles.track} aria-hidden="true">
            <i
              style={{
                left: `${getOffsetPercent(rate.lower)}%`,
                right: `${100 - getOffsetPercent(rate.upper)}%`,
              }}
            />
            <b style={{ left: `${getOffsetPercent(rate.value)}%` }} />
          </div>
          <span className={styles.value} title={t("votes", { count: rate.votes })}>
            <strong>{format(rate.value)}</strong>{" "}
            <small>{t("range", { lower: format(rate.lower), upper: format(rate.upper) })}</small>
          </span>
        </>
      ) : (
        <span className={`${styles.caption} ${styles.missingValue}`}>{t(missingKey)}</span>
      )}
    </div>
  );
}
