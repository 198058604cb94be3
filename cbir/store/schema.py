"""The catalogue's tables. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
)

from cbir._util.text import storable

#: The newest migration. Knowing it spares every start the import of Alembic.
REVISION = "0009"

metadata = MetaData()


class AnyText(TypeDecorator[str]):
    """For text that comes from files and users."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: object) -> str | None:
        return value and storable(value)


settings = Table(
    "settings",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("value", JSON, nullable=False),
)

# What the user asked to index. A source owns the locations whose paths start with its own.
sources = Table("sources", metadata, Column("path", LargeBinary, primary_key=True))

# The names, versions and sizes of the families whose vectors are packed in a blob, in order.
recipes = Table(
    "recipes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("parts", Text, nullable=False, unique=True),
)

# Ids only ever rise, because segments cover ranges of them. Rollbacks and pruning leave gaps.
contents = Table(
    "contents",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("sha256", LargeBinary, nullable=False, unique=True),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    sqlite_autoincrement=True,
)

# Here and in `thumbnails`, a row that release 0.1.0 wrote has no checksum.
vectors = Table(
    "vectors",
    metadata,
    Column("content_id", ForeignKey("contents.id"), primary_key=True),
    Column("recipe_id", ForeignKey("recipes.id"), nullable=False, index=True),
    Column("packed", LargeBinary, nullable=False),
    Column("checksum", BigInteger),
)

thumbnails = Table(
    "thumbnails",
    metadata,
    Column("content_id", ForeignKey("contents.id"), primary_key=True),
    Column("jpeg", LargeBinary, nullable=False),
    Column("checksum", BigInteger),
)

# A page, frame or tile is a further row of `contents`, whose hash is `Place.key`. This says whose
# it is and where it lies. A file's first picture has a row if it has a place too, with no part.
items = Table(
    "items",
    metadata,
    Column("id", ForeignKey("contents.id"), primary_key=True),
    Column("content_id", ForeignKey("contents.id"), nullable=False),
    Column("part", Integer),
    Column("page", Integer),
    Column("time_s", Float),
    Column("box", JSON(none_as_null=True)),
    Column("footprint", JSON(none_as_null=True)),
    Column("latitude", Float),
    Column("longitude", Float),
    Index("ix_items_part", "content_id", "part"),
)

# The contents that lack items: for now, as they await their parts or an extra, or for a reason.
unfinished = Table(
    "unfinished",
    metadata,
    Column("content_id", ForeignKey("contents.id"), primary_key=True),
    Column("awaits", String(16)),
    Column("reason", AnyText),
)

# Paths are bytes, because names need not be UTF-8.
locations = Table(
    "locations",
    metadata,
    Column("path", LargeBinary, primary_key=True),
    Column("state", String(16), nullable=False, index=True),
    Column("content_id", ForeignKey("contents.id"), index=True),
    Column("size", BigInteger, nullable=False),
    Column("modified_ns", BigInteger, nullable=False),
    Column("changed_ns", BigInteger, nullable=False),
    Column("reason", AnyText),
)

details = Table(
    "details",
    metadata,
    Column("content_id", ForeignKey("contents.id"), primary_key=True),
    Column("taken", String(32)),
    Column("latitude", Float),
    Column("longitude", Float),
    Column("exif", JSON, nullable=False),
    Column("rating", Integer),
    Column("date_kind", Integer, nullable=False, server_default="0"),
    Column("version", Integer, nullable=False, server_default="0"),
)

keywords = Table(
    "keywords",
    metadata,
    Column("content_id", ForeignKey("contents.id"), primary_key=True),
    Column("folded", AnyText, primary_key=True, index=True),
    Column("keyword", AnyText, nullable=False),
)

# What each sidecar says. These three tables lose their rows when a location is written again.
sidecars = Table(
    "sidecars",
    metadata,
    Column("path", ForeignKey("locations.path", ondelete="CASCADE"), primary_key=True),
    Column("folder", LargeBinary, nullable=False, index=True),
    Column("taken", String(32)),
    Column("latitude", Float),
    Column("longitude", Float),
    Column("rating", Integer),
    Column("date_kind", Integer, nullable=False),
    Column("keywords", JSON, nullable=False),
    Column("title", AnyText, nullable=False),
)

# For a file with sidecars: what they and its content say together, and the keywords that they add.
file_details = Table(
    "file_details",
    metadata,
    Column("path", ForeignKey("locations.path", ondelete="CASCADE"), primary_key=True),
    Column("folder", LargeBinary, nullable=False, index=True),
    Column("taken", String(32)),
    Column("latitude", Float),
    Column("longitude", Float),
    Column("rating", Integer),
)

file_keywords = Table(
    "file_keywords",
    metadata,
    Column("path", ForeignKey("file_details.path", ondelete="CASCADE"), primary_key=True),
    Column("folded", AnyText, primary_key=True),
    Column("keyword", AnyText, nullable=False),
)

# Where something changed since files were last paired with their sidecars.
unpaired_folders = Table(
    "unpaired_folders", metadata, Column("path", LargeBinary, primary_key=True)
)

tags = Table(
    "tags",
    metadata,
    Column("content_id", ForeignKey("contents.id"), primary_key=True),
    Column("name", AnyText, primary_key=True, index=True),
    Column("origin", String(16), primary_key=True),
    Column("model", AnyText, primary_key=True),
    Column("probability", Float),
)

# The latest writes to the tags, and the rows that each added or deleted.
tag_changes = Table(
    "tag_changes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("description", AnyText, nullable=False),
    Column("pictures", Integer, nullable=False),
    Column("time", String(32), nullable=False),
    sqlite_autoincrement=True,
)

tag_history = Table(
    "tag_history",
    metadata,
    Column("change_id", ForeignKey("tag_changes.id"), nullable=False, index=True),
    Column("added", Boolean, nullable=False),
    Column("content_id", ForeignKey("contents.id"), nullable=False, index=True),
    Column("name", AnyText, nullable=False),
    Column("origin", String(16), nullable=False),
    Column("model", AnyText, nullable=False),
    Column("probability", Float),
)

# Where a tagged picture was before something else took its place. The heir is the edited version
# that has its tags, and `compared_id` the last picture there that was found to be another one.
former_paths = Table(
    "former_paths",
    metadata,
    Column("content_id", ForeignKey("contents.id"), primary_key=True),
    Column("path", LargeBinary, primary_key=True, index=True),
    Column("heir_id", Integer, index=True),
    Column("compared_id", Integer),
)

# What comparing pictures has shown. It is keyed by hashes, and can all be worked out again.
duplicate_findings = Table(
    "duplicate_findings",
    metadata,
    Column("topic", String(16), primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

# What a person said of duplicates. It goes by hash, so it outlasts pruning.
duplicate_decisions = Table(
    "duplicate_decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("label", String(32), nullable=False),
    Column("sha256", LargeBinary, nullable=False),
    Column("path", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# On a server, the bytes of added pictures. In a folder they are only files.
added_files = Table(
    "added_files",
    metadata,
    Column("sha256", LargeBinary, primary_key=True),
    Column("name", AnyText, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# One row: the generation in force.
generations = Table(
    "generations",
    metadata,
    Column("name", String(32), primary_key=True),
    Column("arrays", LargeBinary, nullable=False),
)
