import { useState } from "react";
import { useTranslation } from "react-i18next";
import type { Schemas } from "@/api/client";
import { joinDetails } from "@/i18n/format";
import { ArenaLink } from "@/routing/links";
import { ActionDialog } from "./ActionDialog";
import styles from "./Admin.module.css";
import { InputField } from "./formFields";
import { ListRow, ListSection } from "./ListSection";
import { setExclusion, useExclusions } from "./queries";

export function ExclusionsTab() {
  const { t, i18n } = useTranslation("admin");
  const [selectedReason, setSelectedReason] = useState("");
  const query = useExclusions(selectedReason);
  const counts = query.data?.pages[0]?.counts ?? {};
  if (selectedReason && !counts[selectedReason]) setSelectedReason("");
  const votes = query.data?.pages.flatMap((page) => page.votes);
  const reasons = Object.entries(counts).sort(([, first], [, second]) => second - first);
  return (
    <>
      <ListSection
        name="exclusions"
        query={query}
        rows={votes?.map((vote) => <ExcludedVoteRow key={vote.position} vote={vote} />)}
      >
        {reasons.length > 0 && (
          <fieldset className={styles.reasons} aria-label={t("exclusions.byReason")}>
            {reasons.map(([reason, count]) => (
              <button
                key={reason}
                type="button"
                className="card"
                aria-pressed={reason === selectedReason}
                onClick={() => setSelectedReason(reason === selectedReason ? "" : reason)}
              >
                <strong>{count.toLocaleString(i18n.language)}</strong>{" "}
                <b>{t(`voting:exclusionReason.${reason}`, reason)}</b>{" "}
                <small>{t([`exclusionHint.${reason}`, "exclusionHint.imported"])}</small>
              </button>
            ))}
          </fieldset>
        )}
      </ListSection>
      {query.hasNextPage && (
        <div>
          <button type="button" className="button" onClick={() => query.fetchNextPage()}>
            {t("exclusions.older")}
          </button>
        </div>
      )}
    </>
  );
}

function ExcludedVoteRow({ vote }: { vote: Schemas["ExcludedVote"] }) {
  const { t } = useTranslation("admin");
  const { position, excluded, model_a, model_b, winner, voter, time } = vote;
  const title = t("exclusions.vote", { position });
  const details = [
    t(`exclusions.result.${winner}`, { a: model_a, b: model_b }),
    time && t("exclusions.time", { date: new Date(time) }),
  ];
  return (
    <ListRow
      title={title}
      badges={[t(`voting:exclusionReason.${excluded}`, excluded)]}
      detail={joinDetails(details)}
    >
      <ArenaLink className="button small" to={`/battles/${position}`}>
        {t("exclusions.read")}
      </ArenaLink>
      {voter && (
        <ArenaLink
          className="button small"
          to={`/admin?${new URLSearchParams({ tab: "voters", voter })}`}
        >
          {t("components:role.voter")}
        </ArenaLink>
      )}
      {model_a !== model_b && (
        <ActionDialog
          kind="includeVote"
          subject={`${position}`}
          onSubmit={(form) =>
            setExclusion({ position, excluded: false, reason: `${form.get("reason")}` })
          }
        >
          <InputField name="reason" required maxLength={256} />
        </ActionDialog>
      )}
    </ListRow>
  );
}
