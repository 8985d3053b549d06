import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { BattleList } from "@/analytics/BattleList";
import { POLLING_OPTIONS } from "@/analytics/queries";
import { useScope } from "@/analytics/scope";
import { api, unwrapResponse } from "@/api/client";
import { ChartCard } from "@/charts/ChartCard";
import { DataTable } from "@/charts/DataTable";
import { ErrorNotice } from "@/components/Notice";
import { formatCount, formatDateTime, formatPercent } from "@/i18n/format";
import { ModelLink } from "@/routing/links";
import styles from "./Model.module.css";

export function WorstLosses({ model }: { model: string }) {
  const { t } = useTranslation("model");
  const query = { ...useScope().query, model };
  const { data, error } = useQuery({
    queryKey: ["losses", query],
    queryFn: () => unwrapResponse(api.GET("/api/v1/losses", { params: { query } })),
    refetchInterval: 4 * POLLING_OPTIONS.refetchInterval,
  });
  if (!data) return <ErrorNotice error={error} />;
  return (
    <ChartCard
      title={t("losses.title")}
      hint={t("losses.hint")}
      emptyMessage={!data.length && t("losses.empty")}
    >
      <BattleList battles={data} showReasons />
    </ChartCard>
  );
}

export function FailureReport({ model }: { model: string }) {
  const { t } = useTranslation("model");
  const { data, error } = useQuery({
    queryKey: ["failures", model],
    queryFn: () => unwrapResponse(api.GET("/api/v1/failures", { params: { query: { model } } })),
    refetchInterval: 4 * POLLING_OPTIONS.refetchInterval,
  });
  if (!data) return <ErrorNotice error={error} />;
  return (
    <ChartCard
      title={t("failures.title")}
      hint={t("failures.hint")}
      emptyMessage={!data.length && t("failures.empty")}
    >
      {data.map(({ judge, overall, kinds, failures }) => (
        <div key={judge} className={styles.failures}>
          <DataTable
            label={t("failures.by", { judge })}
            headers={[
              t("failures.by", { judge }),
              t("failures.graded"),
              t("failures.failed"),
              t("failures.rate"),
            ]}
            rows={[...kinds, overall].map(({ kind, graded, failed, rate }) => [
              kind ?? t("failures.all"),
              formatCount(graded),
              formatCount(failed),
              formatPercent(rate),
            ])}
          />
          <div>
            {[...failures.entries()].map(([index, failure]) => (
              <details key={index}>
                <summary>
                  <span className="badge">{failure.kind}</span> {failure.prompt}
                </summary>
                <dl className={styles.properties}>
                  {(["prompt", "expectation", "answer", "reason"] as const).map((field) => (
                    <div key={field}>
                      <dt>{t(`failures.${field}`)}</dt>
                      <dd dir="auto">{failure[field]}</dd>
                    </div>
                  ))}
                </dl>
              </details>
            ))}
          </div>
        </div>
      ))}
    </ChartCard>
  );
}

export function VersionList({ model }: { model: string }) {
  const { t } = useTranslation("model");
  const { data, error } = useQuery({
    queryKey: ["versions", model],
    queryFn: () => unwrapResponse(api.GET("/api/v1/versions", { params: { query: { model } } })),
  });
  if (!data?.length) return <ErrorNotice error={error} />;
  return (
    <ChartCard title={t("versions.title")} hint={t("versions.hint")}>
      {data.map((version) => (
        <div key={version.number} className={styles.version}>
          <h3 className="row">
            <ModelLink name={version.rated_as} />
            <span className="badge">{t("versions.number", { number: version.number })}</span>
            {version.current && <span className="badge">{t(`versions.${version.state}`)}</span>}
            {version.rated_as !== version.name && (
              <span className="badge">{t("versions.merged")}</span>
            )}
            <time className="muted">{formatDateTime(version.created)}</time>
          </h3>
          {version.settings ? (
            <dl className={styles.properties}>
              {Object.entries(version.settings).map(([name, value]) => (
                <div key={name}>
                  <dt>{name}</dt>
                  <dd dir="auto">{typeof value === "string" ? value : JSON.stringify(value)}</dd>
                </div>
              ))}
            </dl>
          ) : (
            <p className="muted">{t("versions.imported")}</p>
          )}
        </div>
      ))}
    </ChartCard>
  );
}
