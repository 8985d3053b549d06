"""The Alembic environment script, which Alembic executes for each command."""

from alembic import context

from leitai.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
