"""`leitai token` and the `leitai admin` commands: arenas, models, access, voters, votes, tasks."""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, Any, Final, Literal
lazy import asyncio

import typer

from leitai.cli.options import ArenaOption, ConfigOption
from leitai.cli.output import print_table, print_to_stderr
from leitai.core.errors import InputError, ModelError
from leitai.core.text import format_count
from leitai.core.votes import Role
lazy from leitai.api.stored_arenas import load_arena_snapshot
lazy from leitai.auth.grants import (
    create_invitation_link,
    list_arena_grants,
    list_arena_invitations,
    revoke_invitation_or_grant,
)
lazy from leitai.auth.tokens import issue_token
lazy from leitai.config.schema import DEFAULT_ARENA_NAME, ArenaConfig, ModelConfig
lazy from leitai.config.section import parse_section
lazy from leitai.providers import Providers
lazy from leitai.runs.dead_letters import load_dead_letters, retry_failed_tasks
lazy from leitai.runtime.catalog_admin import (
    Trial,
    check_model_connection,
    configure_arena,
    configure_model,
    list_arena_entries,
    list_model_entries,
    merge_model,
    rename_model,
    set_model_state,
)
lazy from leitai.runtime.datastore import Transaction
lazy from leitai.runtime.site import Site, open_site
lazy from leitai.votes.exclusions import (
    build_exclusions_page,
    set_vote_exclusion,
    set_voter_exclusion,
)
lazy from leitai.votes.snapshots import VoteLogCache
lazy from leitai.votes.voters import list_voter_entries, purge_voter, set_voter_blocked

admin_app = typer.Typer(
    help="Manage arenas, models, voters, exclusions and tasks.", no_args_is_help=True
)

_DEFAULT_SERVER_URL: Final = "http://127.0.0.1:8000"
_MAX_LISTED_DEAD_LETTERS: Final = 1000

ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="The name of the model.")]
SettingsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SETTING=VALUE", help="A setting as in leitai.toml. Plain text needs no quotes."
    ),
]
VoterArgument = Annotated[
    str,
    typer.Argument(
        metavar="VOTER",
        help="A key from `leitai admin voters`, or the name in a token or an imported file.",
    ),
]


# Arenas


@admin_app.command("arenas")
def list_arenas(config: ConfigOption = None) -> None:
    """List the arenas."""
    with _open_site_transaction(config) as (transaction, _):
        arenas = list_arena_entries(transaction.catalog)
    rows = [
        (arena.name, arena.in_file, arena.settings.model_dump_json(exclude_defaults=True))
        for arena in arenas
    ]
    print_table(("Arena", "In leitai.toml", "Settings"), rows)


@admin_app.command()
def set_arena(
    name: Annotated[str, typer.Argument(metavar="ARENA", help="The name of the arena.")],
    settings: SettingsArgument = None,
    config: ConfigOption = None,
) -> None:
    """Create an arena, or change its settings."""
    with _open_site_transaction(config) as (transaction, _):
        arena = transaction.catalog.arenas.get(name)
        table = _apply_setting_overrides(arena.settings.model_dump() if arena else {}, settings)
        configure_arena(transaction.connection, name, parse_section(ArenaConfig, table))


# Models


@admin_app.command("models")
def list_models(config: ConfigOption = None) -> None:
    """List every version of every model."""
    with _open_site_transaction(config) as (transaction, _):
        models = list_model_entries(transaction.catalog)
    rows = [
        (
            model.name,
            model.version,
            model.state if model.current and model.origin else "not callable",
            model.merged_into,
            model.settings and model.settings.model_dump_json(exclude_defaults=True),
        )
        for model in models
    ]
    print_table(("Model", "Version", "State", "Merged into", "Settings"), rows)


@admin_app.command()
def set_model(
    name: ModelArgument, settings: SettingsArgument = None, config: ConfigOption = None
) -> None:
    """Add a model on a configured provider, or change one."""
    with _open_site_transaction(config) as (transaction, site):
        version = transaction.catalog.version_by_name.get(name)
        stored_table = version.settings.model_dump() if version and version.settings else {}
        table = _apply_setting_overrides(stored_table, settings)
        configure_model(transaction, site.config, name, parse_section(ModelConfig, table))


@admin_app.command("test")
def check_model(name: ModelArgument, config: ConfigOption = None) -> None:
    """Call a model once, and print its reply."""

    async def call_model(site: Site) -> Trial:
        async with Providers(site.config.providers) as providers:
            version = site.datastore.catalog.get_model_version(name)
            return await check_model_connection(providers, version)

    with open_site(config, create=False) as site:
        result = asyncio.run(call_model(site))
    if not result.ok:
        raise ModelError("{reason}", code="model_test_failed", reason=result.detail)
    print_table(("Seconds", "Reply"), [(f"{result.latency:.2f}", result.detail)])


@admin_app.command()
def set_state(
    name: ModelArgument,
    state: Annotated[
        Literal["active", "paused", "retired"],
        typer.Argument(
            metavar="STATE",
            help="A paused model gets no new battles. A retired one also leaves the leaderboard.",
        ),
    ],
    config: ConfigOption = None,
) -> None:
    """Pause, resume or retire a model. Its votes are kept."""
    with _open_site_transaction(config) as (transaction, _):
        set_model_state(transaction.connection, name, state)


@admin_app.command()
def rename(
    name: ModelArgument,
    new_name: Annotated[str, typer.Argument(metavar="NEW_NAME", help="The name to display.")],
    config: ConfigOption = None,
) -> None:
    """Rename a model."""
    with _open_site_transaction(config) as (transaction, _):
        rename_model(transaction.connection, name, new_name)


@admin_app.command()
def merge(
    name: ModelArgument,
    target_name: Annotated[
        str | None,
        typer.Argument(metavar="TARGET", help="The model to merge into. Omit it to undo a merge."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Rate one model's votes as another's."""
    with _open_site_transaction(config) as (transaction, _):
        merge_model(transaction.connection, name, target_name)


# Tokens and invitations


def token(
    role: Annotated[Role, typer.Option(help="The role that the token grants.")],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The name of the token's holder.")
    ],
    arena: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The arena in which the role applies. [default: main; for an admin, every arena]",
        ),
    ] = None,
    days: Annotated[
        float, typer.Option(min=0, max=3650, metavar="N", help="The days until the token expires.")
    ] = 90,
    config: ConfigOption = None,
) -> None:
    """Print a token for the API, or for signing in to the web app."""
    is_site_wide = role == "admin" and arena is None
    with open_site(config) as site, site.datastore.begin_transaction() as transaction:
        stored_arena = (
            None if is_site_wide else transaction.catalog.get_arena(arena or DEFAULT_ARENA_NAME)
        )
        issued_token = issue_token(transaction, site.secret, name, role, stored_arena, days)
    print(issued_token)


@admin_app.command()
def invite(
    role: Annotated[Role, typer.Option(help="The role that the invitation grants.")] = "voter",
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The name of the invitee.")
    ] = None,
    uses: Annotated[
        int,
        typer.Option(min=1, max=100_000, metavar="N", help="How many times it can be accepted."),
    ] = 1,
    days: Annotated[
        float, typer.Option(min=0, max=365, metavar="N", help="The days until the link expires.")
    ] = 7,
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Print an invitation link. It starts with `url` from leitai.toml."""
    with _open_site_transaction(config) as (transaction, site):
        stored_arena = transaction.catalog.get_arena(arena)
        invitation = create_invitation_link(
            transaction,
            site.config,
            site.secret,
            stored_arena,
            role,
            name,
            uses,
            days,
            _DEFAULT_SERVER_URL,
        )
    print(invitation.link)


@admin_app.command("admissions")
def list_admissions(arena: ArenaOption = "main", config: ConfigOption = None) -> None:
    """List the invitations and tokens that can be revoked."""
    with _open_site_transaction(config) as (transaction, _):
        stored_arena = transaction.catalog.get_arena(arena)
        invitations = list_arena_invitations(transaction.connection, stored_arena)
        grants = list_arena_grants(transaction, stored_arena, is_owner=True)
    invitation_rows = [
        (entry.id, "invitation", entry.role, entry.name, None, entry.uses_left, entry.expires)
        for entry in invitations
    ]
    grant_rows = [
        (grant.id, "token", grant.role, grant.name, grant.voter, None, grant.expires)
        for grant in grants
    ]
    header = ("Id", "Kind", "Role", "Name", "Voter", "Uses left", "Expires (UTC)")
    print_table(header, [*invitation_rows, *grant_rows])


@admin_app.command()
def revoke(
    admission_id: Annotated[
        str, typer.Argument(metavar="ID", help="An id from `leitai admin admissions`.")
    ],
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Revoke a token or an invitation. This also revokes the roles that an invitation granted."""
    with _open_site_transaction(config) as (transaction, _):
        stored_arena = transaction.catalog.get_arena(arena)
        revoke_invitation_or_grant(
            transaction.connection, stored_arena, admission_id, is_owner=True
        )


# Voters


@admin_app.command("voters")
def list_voters(
    search: Annotated[
        str, typer.Argument(metavar="SEARCH", help="A voter's key, or part of a name.")
    ] = "",
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """List the most active voters."""
    with open_site(config, create=False) as site, site.datastore.connect() as transaction:
        snapshot = VoteLogCache(site.datastore, arena).get_snapshot()
        voters = list_voter_entries(transaction, snapshot, search)
    header = ("Key", "Name", "Votes", "Excluded", "Exclusion reason", "Blocked")
    print_table(header, map(astuple, voters))


@admin_app.command()
def block(
    voter: VoterArgument,
    undo: Annotated[bool, typer.Option("--undo", help="Unblock the voter.")] = False,
    config: ConfigOption = None,
) -> None:
    """Reject a voter's tokens in every arena."""
    with _open_site_transaction(config) as (transaction, _):
        set_voter_blocked(transaction, voter, not undo)


@admin_app.command()
def erase(voter: VoterArgument, config: ConfigOption = None) -> None:
    """Permanently delete a voter's text and identity. Their votes remain, anonymized."""
    with open_site(config, create=False) as site:
        purge_voter(site.datastore, voter)


# Excluded votes


@admin_app.command("exclusions")
def list_exclusions(
    reason: Annotated[
        str | None,
        typer.Option("--reason", metavar="REASON", help="List only votes with this reason."),
    ] = None,
    before: Annotated[
        int | None,
        typer.Option(metavar="POSITION", help="List only votes before this log position."),
    ] = None,
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Count the excluded votes by reason, and list the latest."""
    page = build_exclusions_page(load_arena_snapshot(config, arena), reason, before)
    print_table(("Reason", "Votes"), page.counts.items())
    print()
    header = ("Position", "Reason", "A", "B", "Winner", "Voter", "Battle", "Time (UTC)")
    print_table(header, map(astuple, page.votes))
    if page.jump:
        typer.echo(f"Warning: {page.jump}", err=True)


@admin_app.command()
def exclude(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="The reason to record in the log.")],
    vote: Annotated[
        int | None, typer.Option(metavar="POSITION", help="Exclude the vote at this log position.")
    ] = None,
    voter: Annotated[
        str | None,
        typer.Option(
            "--voter", metavar="VOTER", help="Exclude this voter's past and future votes."
        ),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Reverse an exclusion of any kind.")] = False,
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Exclude votes from the ratings, or include them again."""
    with _open_site_transaction(config) as (transaction, _):
        stored_arena = transaction.catalog.get_arena(arena)
        if vote is not None and voter is None:
            set_vote_exclusion(transaction, stored_arena, vote, not undo, reason)
        elif voter is not None and vote is None:
            set_voter_exclusion(transaction, stored_arena, voter, not undo, reason)
        else:
            raise InputError(
                "Specify exactly one of --vote and --voter.", code="exclude_target_required"
            )


# Failed tasks


@admin_app.command("dead-letters")
def list_dead_letters(arena: ArenaOption = "main", config: ConfigOption = None) -> None:
    """List the latest tasks that exhausted their attempts."""
    with _open_site_transaction(config) as (transaction, _):
        stored_arena = transaction.catalog.get_arena(arena)
        tasks = load_dead_letters(transaction.connection, stored_arena, _MAX_LISTED_DEAD_LETTERS)
    rows = ((task.id, task.run_id, task.attempts, task.error) for task in tasks)
    print_table(("Task", "Run", "Attempts", "Error"), rows)


@admin_app.command()
def retry(
    task_id: Annotated[
        str | None,
        typer.Argument(
            metavar="TASK",
            help="An id from `leitai admin dead-letters`. [default: every failed evaluation]",
        ),
    ] = None,
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Requeue failed evaluations."""
    with _open_site_transaction(config) as (transaction, _):
        task_count = retry_failed_tasks(transaction, transaction.catalog.get_arena(arena), task_id)
    print_to_stderr(f"Requeued {format_count(task_count, 'task')}.")


@contextmanager
def _open_site_transaction(config_path: Path | None) -> Iterator[tuple[Transaction, Site]]:
    """Open the existing site of `config_path`, with a transaction for writing."""
    with (
        open_site(config_path, create=False) as site,
        site.datastore.begin_transaction() as transaction,
    ):
        yield transaction, site


def _apply_setting_overrides(
    table: dict[str, Any], assignments: Sequence[str] | None
) -> dict[str, Any]:
    """Update and return `table` with `assignments` such as `temperature=0.2` or `tags.vendor=Acme`.

    A value that is not valid TOML is taken as a string.
    """
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(
                "Expected SETTING=VALUE, but got {argument!r}.",
                code="setting_argument_invalid",
                argument=assignment,
            )
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        key, dot, nested_key = name.partition(".")
        if dot:
            nested_table = table.get(key)
            value = (nested_table if isinstance(nested_table, dict) else {}) | {nested_key: value}
        table[key] = value
    return table
