"""Add labels, and store the profile as an object."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "labels",
        sa.Column("content_id", sa.Integer, sa.ForeignKey("contents.id"), primary_key=True),
        sa.Column("origin", sa.String(16), primary_key=True),
        sa.Column("label", sa.Text, nullable=False, index=True),
        sa.Column("probability", sa.Float),
    )
    settings = sa.table("settings", sa.column("name"), sa.column("value", sa.JSON))
    chosen = settings.c.name == "profile"
    if name := op.get_bind().scalar(sa.select(settings.c.value).where(chosen)):
        op.execute(settings.update().where(chosen).values(value={"format": 1, "name": name}))
