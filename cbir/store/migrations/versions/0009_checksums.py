"""Add checksums. Older rows get theirs from `check`, so that an upgrade need not rewrite them."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for table in ("vectors", "thumbnails"):
        op.add_column(table, sa.Column("checksum", sa.BigInteger))
