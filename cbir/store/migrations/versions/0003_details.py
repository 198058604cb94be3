"""Add what files say about their pictures. The next run of the indexer fills it in."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "details",
        sa.Column("content_id", sa.Integer, sa.ForeignKey("contents.id"), primary_key=True),
        sa.Column("taken", sa.String(32)),
        sa.Column("latitude", sa.Float),
        sa.Column("longitude", sa.Float),
        sa.Column("exif", sa.JSON, nullable=False),
    )
    op.create_table(
        "keywords",
        sa.Column("content_id", sa.Integer, sa.ForeignKey("contents.id"), primary_key=True),
        sa.Column("folded", sa.Text, primary_key=True, index=True),
        sa.Column("keyword", sa.Text, nullable=False),
    )
