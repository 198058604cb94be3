"""Alembic's entry point: migrate on the connection that `cbir.store.database` hands over."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
