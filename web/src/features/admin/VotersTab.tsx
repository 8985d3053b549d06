import { useState } from "react";
import { useTranslation } from "react-i18next";
import { api, type Schemas, unwrapResponse } from "@/api/client";
import { useSession } from "@/api/session";
import { SearchInput } from "@/components/inputs";
import { useSearchParam } from "@/routing/useSearchParam";
import { ActionDialog } from "./ActionDialog";
import { CheckboxField, InputField } from "./formFields";
import { ListRow, ListSection } from "./ListSection";
import { setExclusion, useVoters } from "./queries";

export function VotersTab() {
  const { t } = useTranslation("admin");
  const [search, setSearch] = useState(useSearchParam("voter")[0]);
  const query = useVoters(search.trim());
  return (
    <ListSection
      name="voters"
      query={query}
      isFiltered={search !== ""}
      rows={query.data?.map((voter) => <VoterRow key={voter.key} voter={voter} />)}
      actions={<SearchInput label={t("voters.search")} value={search} onChange={setSearch} />}
    />
  );
}

function VoterRow({ voter }: { voter: Schemas["VoterEntry"] }) {
  const { t } = useTranslation("admin");
  const isOwner = useSession().data?.voter?.owner;
  const { key, name, votes, excluded, judged, blocked } = voter;
  const title = name ?? t("voters.unnamed", { key: key.slice(0, 8) });
  const params = { path: { voter: key } };
  return (
    <ListRow
      title={title}
      warnings={[judged && t(`voting:exclusionReason.${judged}`), blocked && t("voters.blocked")]}
      detail={
        <>
          {t("voters.votes", { count: votes })}
          {excluded > 0 && ` · ${t("voters.excluded", { count: excluded })}`} · <code>{key}</code>
        </>
      }
    >
      <ActionDialog
        kind={judged ? "trust" : "exclude"}
        subject={title}
        onSubmit={(form) =>
          setExclusion({ voter: key, excluded: !judged, reason: String(form.get("reason")) })
        }
      >
        <InputField name="reason" required maxLength={256} />
      </ActionDialog>
      {isOwner && (
        <>
          <ActionDialog
            kind={blocked ? "unblock" : "block"}
            subject={title}
            onSubmit={() =>
              unwrapResponse(
                api.PATCH("/api/v1/admin/voters/{voter}", { params, body: { blocked: !blocked } }),
              )
            }
          />
          <EraseVoterDialog voter={key} title={title} />
        </>
      )}
    </ListRow>
  );
}

export function EraseVoterDialog({ voter, title }: { voter: string; title: string }) {
  const params = { path: { voter } };
  return (
    <ActionDialog
      kind="erase"
      subject={title}
      onSubmit={() => unwrapResponse(api.DELETE("/api/v1/admin/voters/{voter}", { params }))}
    >
      <CheckboxField name="confirmErase" required />
    </ActionDialog>
  );
}
