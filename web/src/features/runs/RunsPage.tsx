import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { api, unwrapResponse } from "@/api/client";
import { Dialog } from "@/components/Dialog";
import { ErrorNotice } from "@/components/Notice";
import { Page } from "@/components/Page";
import { EmptyState, QueryFallback } from "@/components/States";
import { NewRunForm } from "./NewRunForm";
import { RunCard } from "./RunCard";

export default function RunsPage() {
  const { t } = useTranslation("runs");
  const [dialogOpen, setDialogOpen] = useState(false);
  const { data, error, refetch } = useQuery({
    queryKey: ["runs"],
    queryFn: () => unwrapResponse(api.GET("/api/v1/runs")),
    refetchInterval: ({ state }) =>
      state.data?.some((run) => run.status === "running") ? 1000 : 5000,
  });
  const newRunDialog = (
    <Dialog
      title={t("newRun")}
      open={dialogOpen}
      onOpenChange={setDialogOpen}
      trigger={
        <button type="button" className="button primary">
          <Plus /> {t("newRun")}
        </button>
      }
    >
      <NewRunForm
        onStarted={() => {
          setDialogOpen(false);
          refetch();
        }}
      />
    </Dialog>
  );
  return (
    <Page title={t("nav")} subtitle={t("subtitle")} actions={newRunDialog}>
      {data && <ErrorNotice error={error} />}
      {!data && <QueryFallback error={error} onRetry={refetch} />}
      {data?.length === 0 && <EmptyState title={t("empty.title")} hint={t("empty.hint")} />}
      {data?.map((run) => (
        <RunCard key={run.id} run={run} onChange={refetch} />
      ))}
    </Page>
  );
}
