"""Selection of a sandbox, and execution of the harness in it as a child process."""

import asyncio
import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE
from typing import Final, Literal

from leitai.core.errors import ConfigError, UnavailableError
from leitai.judges.sandbox.harness.guard import InstrumentedCase

SandboxKind = Literal["bubblewrap", "wasm"]

_HARNESS_DIRECTORY: Final = Path(__file__).resolve().with_name("harness")
_NOBODY_UID: Final = "65534"
_SYSTEM_PATHS: Final = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share/zoneinfo",
    "/etc/ld.so.cache",
    "/nix/store",
)


class SandboxError(UnavailableError):
    """The sandbox itself failed, which is no evidence about the answer."""

    code = "sandbox_failed"


@dataclass(frozen=True)
class Sandbox:
    """A `command` that reads a JSON job from stdin, and writes each case's failure to stdout."""

    runtime: str
    """The sandbox's kind and Python version. Results depend on them, so the judge hashes this."""
    command: Sequence[str]
    build_error: Callable[[str], SandboxError]
    """Builds the error for a diagnostic message, with the advice for this kind of sandbox."""

    async def run_cases(
        self,
        statements: Sequence[str],
        cases: Sequence[InstrumentedCase],
        timeout_seconds: int,
        memory_mb: int,
    ) -> list[str]:
        """Run `statements` and then one of `cases` in a new process, for each case.

        Return each case's failure message, which is empty if it passed. `timeout_seconds` and
        `memory_mb` are the limits for one case.
        """
        job = {
            "statements": statements,
            "cases": cases,
            "timeout_seconds": timeout_seconds,
            "memory_bytes": memory_mb << 20,
        }
        # Python does not start on Windows without SYSTEMROOT.
        environment = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
        try:
            process = await asyncio.create_subprocess_exec(
                *self.command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment
            )
        except OSError as error:
            raise self.build_error(f"cannot start the process: {error}") from error
        try:
            async with asyncio.timeout(60 + 60 * timeout_seconds * len(cases)):
                stdout_bytes, stderr_bytes = await process.communicate(json.dumps(job).encode())
        except TimeoutError:
            stdout_bytes, stderr_bytes = b"", b"the process timed out"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
        with suppress(ValueError):
            if not process.returncode and len(failures := list(json.loads(stdout_bytes))) == len(
                cases
            ):
                return failures
        stderr_tail = stderr_bytes.decode(errors="replace").strip()[-300:]
        raise self.build_error(stderr_tail or f"exit status {process.returncode}")


def select_sandbox(kind: SandboxKind | None) -> Sandbox:
    """Return the sandbox of `kind`, or the first installed one if `kind` is None."""
    if kind != "wasm" and (bwrap := shutil.which("bwrap")):
        return _build_bubblewrap_sandbox(str(Path(bwrap).resolve()))
    if kind != "bubblewrap" and find_spec("eryx"):
        return _build_wasm_sandbox()
    if kind == "bubblewrap":
        raise ConfigError(
            "The code in answers runs only in a sandbox, and bubblewrap is not installed. Install "
            "it on Linux with `apt install bubblewrap`.",
            code="bubblewrap_not_installed",
        )
    if kind == "wasm":
        raise ConfigError(
            "The code in answers runs only in a sandbox, and the wasm sandbox is not installed. "
            "In Leitai's source directory, run: pip install '.[wasm]'",
            code="wasm_sandbox_not_installed",
        )
    raise ConfigError(
        "The code in answers runs only in a sandbox, and none is installed. On Linux, install "
        "bubblewrap with `apt install bubblewrap`, or install the wasm sandbox on any system. "
        "In Leitai's source directory, run: pip install '.[wasm]'",
        code="sandbox_not_installed",
    )


def _build_wasm_sandbox() -> Sandbox:
    cache_home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    cache_directory = Path(cache_home, "leitai", "wasm")
    command = (sys.executable, "-I", str(_HARNESS_DIRECTORY / "wasm.py"), str(cache_directory))
    return Sandbox(
        f"wasm {version('pyeryx')}", command, partial(_build_wasm_error, cache_directory)
    )


def _build_wasm_error(cache_directory: Path, detail: str) -> SandboxError:
    return SandboxError(
        "The wasm sandbox failed: {detail}\nIt requires write access to {directory}.",
        code="wasm_sandbox_failed",
        detail=detail,
        directory=cache_directory,
    )


def _build_bubblewrap_sandbox(bwrap: str) -> Sandbox:
    # Only the libraries under Python's prefix are mounted, because the prefix may be ~/.local.
    python_version = "python{}.{}".format(*sys.version_info)
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    prefix = Path(sys.base_prefix).resolve()
    mounted_paths = [*_SYSTEM_PATHS, str(python), str(prefix / "lib"), str(prefix / sys.platlibdir)]
    harness_mount_point = "/harness/leitai/judges/sandbox/harness"
    harness_directory = str(_HARNESS_DIRECTORY)
    command: list[str] = []
    if os.geteuid() == 0:
        # RLIMIT_NPROC does not apply to root. Root's Python may be unreadable to other users, so
        # an outer sandbox mounts it at a readable path and then switches to the user `nobody`.
        setpriv = shutil.which("setpriv") or "/usr/bin/setpriv"
        command = [
            *(bwrap, "--unshare-pid", "--die-with-parent", "--cap-drop", "ALL"),
            *("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"),
            *_build_read_only_mounts([*mounted_paths, bwrap, setpriv, harness_directory]),
            *("--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/tmp"),
            *(setpriv, "--reuid", _NOBODY_UID, "--regid", _NOBODY_UID, "--clear-groups"),
        ]
    command += [
        *(bwrap, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"),
        *("--as-pid-1", "--cap-drop", "ALL", "--hostname", "sandbox"),
        *("--size", str(64 << 20), "--tmpfs", "/tmp", "--chdir", "/tmp", "--dev", "/dev"),
        *_build_read_only_mounts(mounted_paths),
        *("--ro-bind", harness_directory, harness_mount_point),
        *("--remount-ro", "/dev", "--remount-ro", "/"),
        *("--setenv", "PYTHONPATH", "/harness", "--setenv", "PYTHONHASHSEED", "0"),
        *("--setenv", "MALLOC_ARENA_MAX", "1", "--setenv", "LD_ORIGIN_PATH", str(python.parent)),
        *(str(python), "-SBP", "-Xutf8", "-c"),
        "from leitai.judges.sandbox.harness.bubblewrap import main; main()",
    ]
    return Sandbox(f"bubblewrap {python_version}", command, _build_bubblewrap_error)


def _build_bubblewrap_error(detail: str) -> SandboxError:
    return SandboxError(
        "The bubblewrap sandbox failed: {detail}\nIt requires bubblewrap 0.7 or later and user "
        "namespaces, which containers and Ubuntu 24.04 deny by default. Allow them, or set "
        'sandbox = "wasm" in the judge\'s table and install that sandbox, which works on any '
        "system. In Leitai's source directory, run: pip install '.[wasm]'",
        code="bubblewrap_failed",
        detail=detail,
    )


def _build_read_only_mounts(paths: Sequence[str]) -> list[str]:
    """Return bwrap arguments that mount each existing path under world-readable directories."""
    arguments: list[str] = []
    for path in dict.fromkeys(paths):
        arguments += ["--dir", str(Path(path).parent), "--ro-bind-try", path, path]
    return arguments
