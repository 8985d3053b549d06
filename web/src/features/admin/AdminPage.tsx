import { useMutationState } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { useArena, useSession } from "@/api/session";
import { Notice } from "@/components/Notice";
import { Page } from "@/components/Page";
import { SegmentedControl } from "@/components/SegmentedControl";
import { ArenaLink } from "@/routing/links";
import { useSearchParam } from "@/routing/useSearchParam";
import { AccessTab } from "./AccessTab";
import { ArenasTab } from "./ArenasTab";
import { DeadLettersTab } from "./DeadLettersTab";
import { ExclusionsTab } from "./ExclusionsTab";
import { ModelsTab } from "./ModelsTab";
import { ADMIN_MUTATION_KEY, useExclusions } from "./queries";
import { VotersTab } from "./VotersTab";

const ADMIN_TABS = {
  access: AccessTab,
  voters: VotersTab,
  exclusions: ExclusionsTab,
  deadLetters: DeadLettersTab,
};
const OWNER_TABS = { ...ADMIN_TABS, models: ModelsTab, arenas: ArenasTab };

export default function AdminPage() {
  const { t } = useTranslation("admin");
  const arena = useArena();
  const tabs = Object.entries(useSession().data?.voter?.owner ? OWNER_TABS : ADMIN_TABS);
  const [requestedTab, setTab] = useSearchParam("tab");
  const [tab, Tab] = tabs.find(([name]) => name === requestedTab) ?? ["access", AccessTab];
  const exclusionSpike = useExclusions().data?.pages[0]?.jump;
  const lastMutation = useMutationState({ filters: { mutationKey: ADMIN_MUTATION_KEY } }).at(-1);
  return (
    <Page title={t("nav")} subtitle={t("subtitle", { arena: arena.title })}>
      {exclusionSpike && (
        <Notice error>
          {t("exclusionSpike", { ...exclusionSpike })}{" "}
          {tab !== "exclusions" && (
            <ArenaLink to="/admin?tab=exclusions">{t("seeExclusions")}</ArenaLink>
          )}
        </Notice>
      )}
      <div>
        <SegmentedControl
          label={t("section")}
          options={tabs.map(([value]) => ({ value, label: t(`tab.${value}`) }))}
          value={tab}
          onChange={setTab}
        />
      </div>
      <Tab />
      <p className="visually-hidden" role="status">
        {lastMutation?.status === "success" && t("saved")}
      </p>
    </Page>
  );
}
