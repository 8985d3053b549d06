"""The schema, which is the same on SQLite and PostgreSQL.

Times are Unix timestamps in seconds unless a column's comment says otherwise. Released table and
column names never change, so where one differs from the term used in code, its comment starts with
that term.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from leitai.core.vote_table import STYLE_COLUMNS

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite autoincrements a primary key only if its declared type is exactly INTEGER.
BigIntegerId = BigInteger().with_variant(Integer, "sqlite")


def _build_partial_index(column: str, *, unique: bool = False) -> Index:
    """Build an index on (`arena_id`, `column`) of the rows where `column` is not null."""
    is_set = text(f"{column} IS NOT NULL")
    return Index(
        None, "arena_id", column, unique=unique, sqlite_where=is_set, postgresql_where=is_set
    )


# --- Catalog --------------------------------------------------------------------------------------

# Has exactly one row.
site = Table(
    "site",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    # The catalog revision. Incremented when an arena's settings or a model change, and when
    # access is revoked.
    Column("revision", BigInteger, nullable=False),
    # The key of the hashes that pseudonymize names and prompts in the vote log.
    Column("salt", Text, nullable=False),
)

arenas = Table(
    "arenas",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    # "file" while leitai.toml declares the arena.
    Column("origin", Text),
    Column("log_length", BigInteger, nullable=False, default=0),
    # The log revision. Incremented by every write that could change the leaderboard.
    Column("revision", BigInteger, nullable=False, default=0),
)

models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    # The name under which the model was declared or imported. A rename does not change it.
    Column("key", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False, unique=True),
    # "file" or "api" while the model is callable.
    Column("origin", Text),
    Column("state", Text, nullable=False, default="active"),
    # Current version number: refers to `versions.number`.
    Column("current", Integer, nullable=False, default=1),
)

# Model versions. Votes and answers refer to one, so that a changed model never inherits a rating.
versions = Table(
    "versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model_id", ForeignKey("models.id"), nullable=False),
    Column("number", Integer, nullable=False),
    # `digest` and `settings` are null for a model that is known only from imports.
    Column("digest", Text),
    Column("settings", JSON(none_as_null=True)),
    # The id of the version under whose name this version's votes are rated.
    Column("merged_into", Integer),
    # `Model.starts_thinking`, as detected in live battles.
    Column("starts_thinking", Boolean),
    Column("created", Double, nullable=False),
    UniqueConstraint("model_id", "number"),
)

# --- Voters and access ----------------------------------------------------------------------------

voters = Table(
    "voters",
    metadata,
    # A random pseudonym, and the only identifier of a person in the vote log.
    Column("key", Text, primary_key=True),
    # Identifies a person across sign-ins: a token's name, or an OIDC issuer's subject.
    Column("identity", Text, unique=True),
    Column("name", Text),
    Column("blocked", Boolean, nullable=False, default=False),
    Column("erased", Boolean, nullable=False, default=False),
    # Vote count.
    Column("votes", Integer, nullable=False, default=0),
    # Vote count at the last withdrawal; not a timestamp.
    Column("withdrew_at", Integer),
    Column("created", Double, nullable=False),
)

invitations = Table(
    "invitations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    Column("role", Text, nullable=False),
    Column("name", Text),
    Column("uses_left", Integer, nullable=False),
    Column("expires", Double, nullable=False),
    Column("revoked", Boolean, nullable=False, default=False),
)

# A token lists grant ids, and has the permissions of those that are neither expired nor revoked.
grants = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("voter", ForeignKey("voters.key"), nullable=False, index=True),
    # Null if the grant applies to all arenas.
    Column("arena_id", ForeignKey("arenas.id")),
    Column("role", Text, nullable=False),
    Column("invitation_id", ForeignKey("invitations.id")),
    Column("expires", Double, nullable=False),
    Column("revoked", Boolean, nullable=False, default=False),
)

# --- Vote log -------------------------------------------------------------------------------------

# Append-only, with the columns of the vote table. Foreign keys would slow bulk appends.
votes = Table(
    "votes",
    metadata,
    Column("arena_id", Integer, primary_key=True),
    # Starts at 1, has no gaps, and follows commit order.
    Column("position", BigInteger, primary_key=True),
    # Idempotency key: a vote whose key is already in the log is not appended.
    Column("key", Text),
    Column("version_a", Integer, nullable=False),
    Column("version_b", Integer, nullable=False),
    Column("winner", Text, nullable=False),
    Column("outcome", Double),
    Column("count", BigInteger),
    Column("weight", Double),
    Column("battle_id", Text),
    Column("voter", Text),
    # The voter's role at the time. Null for judges, and for votes that an admin sent or imported.
    Column("role", Text),
    Column("prompt_id", Text),
    Column("category", Text),
    Column("language", Text),
    # Unix time in microseconds.
    Column("time", BigInteger),
    # The judge's name. Null for a human vote.
    Column("source", Text),
    # Exclusion reason. Null if the vote is rated.
    Column("excluded", Text),
    # Inconclusive reason: why a judge's verdict is no evidence.
    Column("doubt", Text),
    Column("selection_probability", Double),
    # The time that the voter took to vote.
    Column("seconds", Double),
    *(Column(name, Integer) for name in STYLE_COLUMNS),
    _build_partial_index("key", unique=True),
    _build_partial_index("battle_id"),
    sqlite_with_rowid=False,
)

# Parquet copies of the votes from position `first` to `last`, which load faster than rows.
# They are a cache, so deleting them loses nothing.
vote_blocks = Table(
    "vote_blocks",
    metadata,
    Column("arena_id", Integer, primary_key=True),
    Column("last", BigInteger, primary_key=True),
    Column("first", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# Sets the column `field` of the vote at `position`, or "excluded" for all votes of `voter`.
# The latest amendment wins. A null value for "excluded" means that the vote is rated, or that the
# voter is trusted. The field "vouched" is an exclusion override: it exempts the vote from the
# exclusion of its voter.
amendments = Table(
    "amendments",
    metadata,
    Column("id", BigIntegerId, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("position", BigInteger),
    Column("voter", Text),
    Column("field", Text, nullable=False),
    Column("value", Text),
    Column("reason", Text, nullable=False),
    Column("time", Double, nullable=False),
    Index(None, "arena_id", "revision"),
    Index(None, "arena_id", "position"),
)

# The text of votes that came from a file or the API, and therefore have no stored battle.
vote_texts = Table(
    "vote_texts",
    metadata,
    Column("arena_id", Integer, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("prompt", Text),
    Column("response_a", Text),
    Column("response_b", Text),
)

# One row for each imported vote file.
imports = Table(
    "imports",
    metadata,
    Column("arena_id", ForeignKey("arenas.id"), primary_key=True),
    # Fingerprint: see `leitai.votes.file_import.PreparedVotes`.
    Column("digest", Text, primary_key=True),
)

# The Kafka relay's cursor and leader lease for each arena.
relays = Table(
    "relays",
    metadata,
    Column("arena_id", ForeignKey("arenas.id"), primary_key=True),
    # Kafka has confirmed the votes up to `position`, and the amendments up to `revision`.
    Column("position", BigInteger, nullable=False, default=0),
    Column("revision", BigInteger, nullable=False, default=0),
    # Lease holder. Another process may take over after `leased_until`.
    Column("sender", Text, nullable=False),
    Column("leased_until", Double, nullable=False),
)

# --- Prompts, answers and battles -----------------------------------------------------------------

prompts = Table(
    "prompts",
    metadata,
    Column("id", BigIntegerId, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    # `Prompt.key`. Null for a live conversation, which belongs to its voter and is never reused.
    Column("key", Text),
    Column("body", JSON, nullable=False),
    # The user turns, for text search.
    Column("text", Text, nullable=False),
    # The prompt's first category, or the one that the categorizer assigned later.
    Column("category", Text),
    UniqueConstraint("arena_id", "key"),
    Index(None, "arena_id", "category"),
)

answers = Table(
    "answers",
    metadata,
    Column("id", BigIntegerId, primary_key=True),
    Column("prompt_id", ForeignKey("prompts.id"), nullable=False),
    Column("version_id", ForeignKey("versions.id"), nullable=False),
    # Sample index, among the answers of one version to one prompt.
    Column("sample", Integer, nullable=False, default=0),
    # "live", "run" or "import".
    Column("origin", Text, nullable=False),
    # The sampling parameters as sent. The version holds the model id and the system prompt.
    Column("sampling", JSON, nullable=False),
    Column("body", JSON, nullable=False),
    UniqueConstraint("prompt_id", "version_id", "sample"),
)

# Automatic metrics of one answer. The leaderboard shows each model's means.
scores = Table(
    "scores",
    metadata,
    Column("answer_id", ForeignKey("answers.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    Column("version_id", ForeignKey("versions.id"), nullable=False),
    Column("value", Double, nullable=False),
    Index(None, "arena_id", "version_id", "name", "value"),
)

battles = Table(
    "battles",
    metadata,
    Column("id", Text, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    Column("prompt_id", ForeignKey("prompts.id"), nullable=False, index=True),
    Column("answer_a", ForeignKey("answers.id"), nullable=False),
    Column("answer_b", ForeignKey("answers.id"), nullable=False),
    Column("created", Double, nullable=False),
    Index(None, "arena_id", "created"),
)

# The state of a live battle.
conversations = Table(
    "conversations",
    metadata,
    Column("battle_id", ForeignKey("battles.id"), primary_key=True),
    Column("voter", ForeignKey("voters.key"), nullable=False),
    # "answering", "ready", "failed" or "voted".
    Column("status", Text, nullable=False),
    # Fencing token: incremented when a process leases a turn, so only the latest can complete it.
    Column("attempt", Integer, nullable=False, default=0),
    Column("leased_until", Double, nullable=False, default=0),
    Column("stopped", Boolean, nullable=False, default=False),
    Column("regenerated", Boolean, nullable=False, default=False),
    # Display time: when the answers first became visible.
    Column("shown", Double),
    # A hash of the prompt and the model pair, set when the vote is cast.
    Column("fingerprint", Text),
    Index(None, "voter", "fingerprint"),
)

# Resolution reports: whether the customer's problem was solved.
confirmations = Table(
    "confirmations",
    metadata,
    Column("battle_id", ForeignKey("battles.id"), primary_key=True),
    Column("solved", Boolean, nullable=False),
)

# Tokens used by live battles and the categorizer. `day` counts UTC days since the Unix epoch.
usage = Table(
    "usage",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("tokens", BigIntegerId, nullable=False),
)

# --- Judges and verdicts --------------------------------------------------------------------------

# The version of each judge whose verdicts an arena rates.
judges = Table(
    "judges",
    metadata,
    Column("arena_id", ForeignKey("arenas.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("version", Text, nullable=False),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("battle_id", ForeignKey("battles.id"), primary_key=True),
    Column("judge", Text, primary_key=True),
    Column("version", Text, primary_key=True),
    # Criteria hash: a digest of the reference, rules and tests that the judge used.
    Column("basis", Text, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    Column("prompt_id", ForeignKey("prompts.id"), nullable=False, index=True),
    # Null if the judge's reply could not be parsed. A later attempt replaces such a row.
    Column("winner", Text),
    Column("reason", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    # Inconclusive reason: why the verdict is no evidence.
    Column("doubt", Text),
    # False once the judge or the prompt has changed. A battle has one current verdict per judge.
    Column("current", Boolean, nullable=False),
    # The position of the resulting vote in the log.
    Column("position", BigInteger),
    Column("created", Double, nullable=False),
    Index(None, "arena_id", "judge", "current"),
)

# Whether an answer meets the `expectation` of its prompt.
grades = Table(
    "grades",
    metadata,
    Column("answer_id", ForeignKey("answers.id"), primary_key=True),
    Column("judge", Text, primary_key=True),
    Column("version", Text, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False, index=True),
    Column("passed", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("created", Double, nullable=False),
)

# --- Review ---------------------------------------------------------------------------------------

# The battles that are queued for expert review.
review_items = Table(
    "review_items",
    metadata,
    Column("battle_id", ForeignKey("battles.id"), primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    # Minimum and maximum version id, which identify the pair regardless of sides.
    Column("low", Integer, nullable=False),
    Column("high", Integer, nullable=False),
    # Selection probability: the probability with which the battle was sampled for review.
    Column("chance", Double, nullable=False),
    # Sort key within the pair: a random number that is independent of the selection.
    Column("place", Double, nullable=False),
    # Required review count, from the arena's settings.
    Column("opinions", Integer, nullable=False),
    # Remaining review count: the required count plus requested second opinions, minus reviews.
    Column("missing", Integer, nullable=False),
    Index(None, "arena_id", "low", "high", "place", "missing", "battle_id"),
)

# Assignments of a battle to a voter.
showings = Table(
    "showings",
    metadata,
    # Random. The voter sees only this id, so they cannot look up the battle elsewhere.
    Column("id", Text, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    Column("battle_id", ForeignKey("battles.id"), nullable=False),
    Column("voter", ForeignKey("voters.key"), nullable=False),
    # "review" from the queue, or "stored" for a vote on stored answers.
    Column("kind", Text, nullable=False),
    # "open", "skipped" or "voted".
    Column("status", Text, nullable=False),
    # The time of the last status change.
    Column("since", Double, nullable=False),
    Column("leased_until", Double, nullable=False, default=0),
    # The position of the resulting vote in the log.
    Column("position", BigInteger),
    Column("second_opinion", Boolean, nullable=False, default=False),
    Column("note", Text),
    UniqueConstraint("battle_id", "voter"),
    Index(None, "voter", "arena_id", "kind", "status", "since"),
    Index(None, "arena_id", "since"),
)

# --- Prompt sets and imported answers -------------------------------------------------------------

prompt_sets = Table(
    "prompt_sets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    UniqueConstraint("arena_id", "name"),
)

set_members = Table(
    "set_members",
    metadata,
    Column("set_id", ForeignKey("prompt_sets.id"), primary_key=True),
    # The prompt's index in the set.
    Column("number", Integer, primary_key=True),
    Column("prompt_id", ForeignKey("prompts.id"), nullable=False, index=True),
    # External id: the prompt's id in this set, by which answer files refer to it.
    Column("label", Text),
    # The prompt fields that this set supplied.
    Column("fields", JSON, nullable=False),
)

# Pending answers: imported answers whose prompt, identified by `label`, is not imported yet.
waiting_answers = Table(
    "waiting_answers",
    metadata,
    Column("arena_id", ForeignKey("arenas.id"), primary_key=True),
    Column("label", Text, primary_key=True),
    Column("version_id", ForeignKey("versions.id"), primary_key=True),
    Column("sample", Integer, primary_key=True),
    Column("sampling", JSON, nullable=False),
    Column("body", JSON, nullable=False),
)

# --- Runs and tasks -------------------------------------------------------------------------------

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    # "running", "done", "failed", "stopped" (by its budget), "cancelled" or "interrupted".
    Column("status", Text, nullable=False),
    # `summary` is displayed to users, and `plan` is executed by workers.
    Column("summary", JSON, nullable=False),
    Column("plan", JSON, nullable=False),
    # Scheduled counts: the number of battles of each pair that have been enqueued as tasks.
    Column("taken", JSON(none_as_null=True)),
    Column("schedule", Text),
    Column("open_tasks", Integer, nullable=False),
    *(
        Column(name, BigInteger, nullable=False, default=0)
        for name in ("battles", "judged", "failed", "calls", "prompt_tokens", "completion_tokens")
    ),
    Column("cost", Double),
    Column("over_budget", Boolean, nullable=False, default=False),
    Column("error", Text),
    Column("created", Double, nullable=False),
    # Heartbeat time of the command that executes the run in the foreground. Null if workers do.
    Column("attended", Double),
    Column("finished", Double),
    Index(None, "arena_id", "created"),
)

# A task produces the answers and verdicts of one prompt or, without one, plans a run's next tasks.
tasks = Table(
    "tasks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("arena_id", ForeignKey("arenas.id"), nullable=False),
    Column("run_id", ForeignKey("runs.id"), index=True),
    Column("prompt_id", ForeignKey("prompts.id"), index=True),
    Column("job", JSON, nullable=False),
    # Queue name: empty for the shared queue, or the id of the run that executes in the foreground.
    Column("lane", Text, nullable=False),
    # "queued", "running", "done" or "failed". The done tasks of a run are deleted.
    Column("status", Text, nullable=False),
    # The earliest time of the next attempt. For a running task, this is the lease expiry.
    Column("due", Double),
    # The time of the last publication to the shared queue. Null once the task has been leased.
    Column("published", Double),
    # Fencing token: incremented with each lease, so only the latest holder can complete the task.
    Column("attempt", Integer, nullable=False, default=0),
    # The number of consecutive attempts that stored no new result.
    Column("failures", Integer, nullable=False, default=0),
    Column("error", Text),
    # For a single battle: its id, and whether the first requested model is on side B.
    Column("battle_id", Text),
    Column("swapped", Boolean),
    Column("created", Double, nullable=False),
    Index(None, "lane", "due"),
)

# Call cache: completed model calls of unfinished tasks, such as one answer order of a verdict or
# one turn of an answer.
replies = Table(
    "replies",
    metadata,
    Column("prompt_id", BigIntegerId, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("body", JSON, nullable=False),
)

# --- Background work ------------------------------------------------------------------------------

# The time at which each schedule last started a run.
schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("started", Double, nullable=False),
)

# Leader leases, for work that one process does for all. Another takes over after `leased_until`.
duties = Table(
    "duties",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("leased_until", Double, nullable=False),
)
