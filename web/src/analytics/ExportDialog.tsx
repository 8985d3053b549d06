import { Download } from "lucide-react";
import { useTranslation } from "react-i18next";
import { buildArenaUrl } from "@/api/client";
import { Dialog } from "@/components/Dialog";

const KINDS = ["votes", "battles", "preferences"];
const FORMATS = { csv: "CSV", jsonl: "JSON Lines", parquet: "Parquet" };

export function ExportDialog() {
  const { t } = useTranslation("analytics");
  const trigger = (
    <button type="button" className="button">
      <Download /> {t("export.title")}
    </button>
  );
  return (
    <Dialog title={t("export.title")} trigger={trigger}>
      <p className="muted">{t("export.hint")}</p>
      {KINDS.map((kind) => (
        <div key={kind} className="field">
          {t(`export.${kind}`)}
          <div className="row">
            {Object.entries(FORMATS).map(([format, name]) => (
              <a
                key={format}
                className="button small"
                href={buildArenaUrl(`/api/v1/export/${kind}?format=${format}`)}
                aria-label={`${t(`export.${kind}`)}, ${name}`}
                download
              >
                {name}
              </a>
            ))}
          </div>
        </div>
      ))}
    </Dialog>
  );
}
