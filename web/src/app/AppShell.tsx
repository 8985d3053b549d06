import { Moon, Sun, UserRound } from "lucide-react";
import { useTranslation } from "react-i18next";
import { Outlet, ScrollRestoration, useLocation } from "react-router";
import { hasRole, useOptionalArena, useSession, useSignOut } from "@/api/session";
import { Dialog } from "@/components/Dialog";
import { ErrorNotice } from "@/components/Notice";
import { SignInForm } from "@/components/SignInForm";
import { setLanguage } from "@/i18n/language";
import { ArenaLink } from "@/routing/links";
import { setTheme, useTheme } from "@/styles/theme";
import styles from "./AppShell.module.css";
import logo from "./logo.svg";
import { pages } from "./pages";

/** The root layout: the header, the navigation bar and the current route. */
export function AppShell() {
  const { t, i18n } = useTranslation("app");
  const otherTheme = useTheme() === "dark" ? "light" : "dark";
  const otherLanguage = i18n.language === "zh" ? "en" : "zh";
  return (
    <div className={styles.shell}>
      <header className={styles.header}>
        <a className={`button ${styles.skipLink}`} href="#main">
          {t("skipLink")}
        </a>
        <ArenaLink to="/" className={styles.brand}>
          <img src={logo} alt="" width={28} height={28} />
          Leitai <span lang="zh">擂台</span>
        </ArenaLink>
        <Navigation />
        <div className={styles.toolbar}>
          <ArenaSelect />
          <button
            type="button"
            className="button quiet"
            lang={otherLanguage}
            onClick={() => setLanguage(otherLanguage)}
          >
            {otherLanguage === "zh" ? "中文" : "English"}
          </button>
          <button
            type="button"
            className="button quiet icon"
            aria-label={t(`theme.${otherTheme}`)}
            onClick={() => setTheme(otherTheme)}
          >
            {otherTheme === "dark" ? <Moon /> : <Sun />}
          </button>
          <AccountDialog />
        </div>
      </header>
      <main id="main" className={styles.main}>
        <Outlet />
      </main>
      <ScrollRestoration />
    </div>
  );
}

function Navigation() {
  const { t } = useTranslation("app");
  const arena = useOptionalArena();
  const section = `/${useLocation().pathname.split("/")[1]}`;
  const entries = pages
    .flatMap(({ path, nav, role = "voter" }) =>
      nav && (role === "anyone" || hasRole(arena, role)) ? [{ path, ...nav }] : [],
    )
    .filter(({ isVisible }) => !isVisible || (arena && isVisible(arena)))
    .sort((first, second) => first.order - second.order);
  const currentPath = section === "/battle" ? "/" : section;
  return (
    <nav className={styles.nav} aria-label={t("navigation")}>
      {entries.map(({ path, label }) => (
        <ArenaLink key={path} to={path} aria-current={path === currentPath ? "page" : undefined}>
          {t(label)}
        </ArenaLink>
      ))}
    </nav>
  );
}

/** Switches arenas with a full page load, so that query keys need not include the arena. */
function ArenaSelect() {
  const { t } = useTranslation("app");
  const arenas = useSession().data?.arenas ?? [];
  const currentArena = useOptionalArena();
  const { pathname } = useLocation();
  if (arenas.length < (currentArena ? 2 : 1)) return null;
  const targetPath = pages.some(({ path, nav }) => nav && path === pathname) ? pathname : "/";
  return (
    <select
      aria-label={t("arena")}
      value={currentArena?.name ?? ""}
      onChange={({ target }) =>
        location.assign(`${targetPath}?arena=${encodeURIComponent(target.value)}`)
      }
    >
      {!currentArena && <option value="">{t("arena")}</option>}
      {arenas.map(({ name, title }) => (
        <option key={name} value={name}>
          {title || name}
        </option>
      ))}
    </select>
  );
}

function AccountDialog() {
  const { t } = useTranslation("app");
  const voter = useSession().data?.voter;
  const arena = useOptionalArena();
  const signOut = useSignOut();
  return (
    <Dialog
      title={t("account.title")}
      trigger={
        <button type="button" className="button quiet icon" aria-label={t("account.title")}>
          <UserRound />
        </button>
      }
    >
      {voter && (
        <div className="row space-between">
          <p className="row">
            <strong>{voter.name || t("account.anonymous")}</strong>
            {arena && <span className="badge">{t(`components:role.${arena.role}`)}</span>}
          </p>
          <button type="button" className="button" onClick={() => signOut.mutate()}>
            {t("account.signOut")}
          </button>
        </div>
      )}
      {voter && (
        <p className="muted">
          {t("account.key")} <code>{voter.key}</code>
        </p>
      )}
      <ErrorNotice error={signOut.error} />
      <p className="muted">{t("components:signIn.hint")}</p>
      <SignInForm />
    </Dialog>
  );
}
