"""What a run of the indexer is told, and what it reports."""

from collections.abc import Callable
from dataclasses import dataclass, field

from cbir._util.progress import Progress, quietly
from cbir.sources.folders import File
from cbir.store.locations import Failure


@dataclass(frozen=True)
class Summary:
    """Counts of the files under the sources of one run.

    Attributes
    ----------
    indexed : int
        New or changed.
    unchanged : int
        As they were.
    moved : int
        Found under a new path.
    missing : int
        No longer there.
    failed : int
        Unreadable.
    skipped : dict
        How many files of each known kind, such as `video`, were not read.
    """

    indexed: int
    unchanged: int
    moved: int
    missing: int
    failed: int
    skipped: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class RunOptions:
    """Where extraction runs, and the callbacks that report on it."""

    workers: int | None = None
    scheduler: str | None = None
    on_progress: Progress = quietly
    on_failure: Callable[[Failure], None] = lambda failure: None
    is_ready: Callable[[File], bool] = lambda file: True
