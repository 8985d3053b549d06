import { useState } from "react";
import { useTranslation } from "react-i18next";
import { api, type Schemas, unwrapResponse } from "@/api/client";
import { ROLES, type Role, useSession } from "@/api/session";
import { CopyButton } from "@/components/CopyButton";
import { SearchInput } from "@/components/inputs";
import { Notice } from "@/components/Notice";
import { ActionDialog } from "./ActionDialog";
import styles from "./Admin.module.css";
import { InputField, SelectField } from "./formFields";
import { readText } from "./formValues";
import { ListRow, ListSection } from "./ListSection";
import { revokeAdmission, useAdmissions } from "./queries";
import { EraseVoterDialog } from "./VotersTab";

const MAX_TOKEN_ROWS = 200;

/** Lists the arena's invitations and access tokens. */
export function AccessTab() {
  const { t } = useTranslation("admin");
  const query = useAdmissions();
  const invitations = query.data?.invitations.map(({ id, name, role, uses_left, expires }) => {
    const title = name ?? t("invitations.unnamed", { id: id.slice(0, 6) });
    const date = new Date(expires);
    const inactiveReason =
      uses_left === 0 ? "used" : date.getTime() < Date.now() ? "expired" : null;
    return (
      <ListRow
        key={id}
        title={title}
        badges={[t(`components:role.${role}`)]}
        detail={t(`invitations.${inactiveReason ?? "open"}`, { count: uses_left, date })}
      >
        <ActionDialog
          kind="revokeInvitation"
          subject={title}
          onSubmit={() => revokeAdmission(id)}
        />
      </ListRow>
    );
  });
  return (
    <>
      <ListSection
        name="invitations"
        query={query}
        rows={invitations}
        actions={<InvitationDialog />}
      />
      {query.data && <TokenList />}
    </>
  );
}

function TokenList() {
  const { t } = useTranslation("admin");
  const isOwner = useSession().data?.voter?.owner;
  const [search, setSearch] = useState("");
  const query = useAdmissions();
  const searchTerm = search.trim().toLowerCase();
  const rows = query.data?.grants
    .filter(({ name, voter }) => `${name ?? ""} ${voter}`.toLowerCase().includes(searchTerm))
    .slice(0, MAX_TOKEN_ROWS)
    .map(({ id, voter, name, role, everywhere, expires }) => {
      const title = name ?? t("voters.unnamed", { key: voter.slice(0, 8) });
      return (
        <ListRow
          key={id}
          title={title}
          badges={[t(`components:role.${role}`), everywhere && t("tokens.everywhere")]}
          detail={t("tokens.expires", { date: new Date(expires) })}
        >
          <ActionDialog kind="revokeToken" subject={title} onSubmit={() => revokeAdmission(id)} />
          {isOwner && <EraseVoterDialog voter={voter} title={title} />}
        </ListRow>
      );
    });
  return (
    <ListSection
      name="tokens"
      query={query}
      rows={rows}
      isFiltered={searchTerm !== ""}
      actions={<SearchInput label={t("voters.search")} value={search} onChange={setSearch} />}
    >
      {rows?.length === MAX_TOKEN_ROWS && (
        <Notice>{t("tokens.truncated", { count: MAX_TOKEN_ROWS })}</Notice>
      )}
    </ListSection>
  );
}

function InvitationDialog() {
  const { t } = useTranslation("admin");
  function createInvitation(form: FormData) {
    const body = {
      name: readText(form, "inviteeName"),
      role: form.get("role") as Role,
      uses: Number(form.get("uses")),
      days: Number(form.get("days")),
    };
    return unwrapResponse(api.POST("/api/v1/admin/invitations", { body }));
  }
  return (
    <ActionDialog
      kind="invite"
      onSubmit={createInvitation}
      renderResult={(invitation) => <InvitationLink {...invitation} />}
    >
      <InputField name="inviteeName" maxLength={256} />
      <SelectField
        name="role"
        options={ROLES.map((role) => [role, t(`components:role.${role}`)])}
      />
      <div className={styles.twoColumns}>
        <InputField name="uses" type="number" required min={1} max={100_000} defaultValue={1} />
        <InputField name="days" type="number" required min={1} max={365} defaultValue={7} />
      </div>
    </ActionDialog>
  );
}

function InvitationLink({ link }: Schemas["NewInvitation"]) {
  return (
    <>
      <InputField
        name="link"
        readOnly
        autoFocus
        value={link}
        onFocus={({ target }) => target.select()}
      />
      <div>
        <CopyButton text={link} className="button primary" />
      </div>
    </>
  );
}
