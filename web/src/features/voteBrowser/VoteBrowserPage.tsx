import { useQuery } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Search } from "lucide-react";
import { useTranslation } from "react-i18next";
import { BattleList } from "@/analytics/BattleList";
import { ExportDialog } from "@/analytics/ExportDialog";
import { FilterBar, FilterSelect } from "@/analytics/FilterBar";
import { POLLING_OPTIONS, useFilterChoices } from "@/analytics/queries";
import { useScope } from "@/analytics/scope";
import { api, unwrapResponse } from "@/api/client";
import { Notice } from "@/components/Notice";
import { Page } from "@/components/Page";
import { EmptyState, QueryFallback } from "@/components/States";
import { formatCount } from "@/i18n/format";
import styles from "./VoteBrowser.module.css";

const RESULTS = ["win", "loss", "tie", "both_bad"] as const;
const STATUSES = ["rated", "excluded"] as const;
const PAGE_FILTER_PARAMS = ["model", "opponent", "result", "status", "first", "search"];

export default function BrowserPage() {
  const { t } = useTranslation("voteBrowser");
  const scope = useScope();
  const { getParam, setParams } = scope;
  const models = useFilterChoices().data?.models ?? [];
  const model = getParam("model");
  // The `win` and `loss` filters require a selected model.
  const results = RESULTS.slice(model ? 0 : 2);
  const query = {
    ...scope.query,
    model,
    opponent: getParam("opponent"),
    result: results.find((result) => result === getParam("result")),
    status: STATUSES.find((status) => status === getParam("status")),
    search: getParam("search"),
    first: Number(getParam("first")) || undefined,
    start: Number(getParam("start")) || undefined,
  };
  const { data, error, refetch, isPlaceholderData } = useQuery({
    queryKey: ["votes", query],
    queryFn: () => unwrapResponse(api.GET("/api/v1/votes", { params: { query } })),
    ...POLLING_OPTIONS,
    // Do not poll during a search, because each new vote makes the server scan all texts again.
    refetchInterval: !query.search && POLLING_OPTIONS.refetchInterval,
  });
  const renderFilter = (
    name: "model" | "opponent" | "result" | "status",
    options: readonly string[],
  ) => (
    <FilterSelect
      label={t(`filter.${name}`)}
      emptyLabel={t("analytics:filter.any")}
      value={query[name]}
      options={[...options]}
      formatOption={options === models ? String : (option) => t(`${name}.${option}`)}
      onChange={(value) => setParams({ [name]: value })}
    />
  );
  return (
    <Page
      title={t("analytics:battleList.title")}
      subtitle={data ? t("analytics:votes", { count: data.votes }) : t("components:loading")}
      actions={<ExportDialog />}
    >
      <form
        className={styles.search}
        onSubmit={(event) => {
          event.preventDefault();
          setParams({ search: String(new FormData(event.currentTarget).get("search")) });
        }}
      >
        <input
          key={query.search}
          type="search"
          name="search"
          maxLength={256}
          defaultValue={query.search}
          aria-label={t("search")}
          placeholder={t("search")}
          onChange={({ target }) => query.search && !target.value && setParams({ search: null })}
        />
        <button type="submit" className="button">
          <Search /> {t("submitSearch")}
        </button>
      </form>
      <FilterBar extraParams={PAGE_FILTER_PARAMS}>
        {renderFilter("model", models)}
        {(model || query.opponent) && renderFilter("opponent", models)}
        {renderFilter("result", results)}
        {renderFilter("status", STATUSES)}
      </FilterBar>
      {query.first && <Notice>{t("firstVotes", { total: formatCount(query.first) })}</Notice>}
      {!data && <QueryFallback error={error} onRetry={refetch} />}
      {data?.rows === 0 && <EmptyState title={t("empty.title")} hint={t("empty.hint")} />}
      {data && data.rows > 0 && (
        <>
          <div className={`card ${styles.results}`} aria-busy={isPlaceholderData}>
            <BattleList battles={data.battles} />
          </div>
          <nav className="row space-between" aria-label={t("pagination")}>
            <button
              type="button"
              className="button"
              disabled={!data.newer}
              onClick={() => setParams({ start: data.newer })}
            >
              <ChevronLeft /> {t("newer")}
            </button>
            <span className="muted">
              {t("range", {
                from: formatCount(data.skipped + 1),
                to: formatCount(data.skipped + data.battles.length),
                rows: formatCount(data.rows),
              })}
            </span>
            <button
              type="button"
              className="button"
              disabled={!data.older}
              onClick={() => setParams({ start: data.older })}
            >
              {t("older")} <ChevronRight />
            </button>
          </nav>
        </>
      )}
    </Page>
  );
}
