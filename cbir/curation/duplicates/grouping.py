"""Gather pictures around the best of them. Each is compared with that one, so no group chains."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cbir.curation.duplicates.comparing import Comparer
from cbir.curation.duplicates.files import Content
from cbir.curation.duplicates.screening import Candidate
from cbir.curation.duplicates.verdicts import Verdict

#: When this many look-alikes have proved different, those less alike are not read.
MOST_FAILURES = 4

Neighbours = Mapping[Content, Mapping[Content, Candidate]]


@dataclass(frozen=True)
class Group:
    best: Content
    #: The best is the first of each verdict.
    members: dict[Content, Verdict]


@dataclass(frozen=True)
class Rules:
    #: Whether a person said that two are not duplicates.
    are_distinct: Callable[[Content, Content], bool]
    #: Whether a verdict on two candidates makes them members of one group.
    admits: Callable[[Verdict, Candidate], bool]
    #: Whether the second is to be kept rather than the first.
    is_better: Callable[[Content, Content, Verdict], bool]


def neighbours_of(pairs: Mapping[tuple[Content, Content], Candidate]) -> Neighbours:
    """Each picture's candidates, the likeliest first."""
    found: dict[Content, dict[Content, Candidate]] = defaultdict(dict)
    for (first, second), candidate in sorted(pairs.items(), key=lambda item: item[1].distance):
        found[first][second], found[second][first] = candidate, candidate.swapped()
    return dict(found)


def components(neighbours: Neighbours) -> Iterator[list[Content]]:
    seen: set[Content] = set()
    for start in neighbours:
        if start not in seen:
            seen.add(start)
            component = [start]
            for content in component:
                component += (new := [other for other in neighbours[content] if other not in seen])
                seen.update(new)
            yield component


def gather(
    contents: Sequence[Content], neighbours: Neighbours, comparer: Comparer, rules: Rules
) -> Iterator[Group]:
    """Each picture gets into one group at most."""
    free = set(contents)

    def around(best: Content, beaten: set[Content]) -> Group | Content:
        """Its group, unless a better picture turns up."""
        members: dict[Content, Verdict] = {}
        waiting = deque((other, candidate, True) for other, candidate in neighbours[best].items())
        seen, failures = {best, *neighbours[best]}, 0
        while waiting and failures < MOST_FAILURES + len(members):
            other, candidate, screened = waiting.popleft()
            if other not in free or rules.are_distinct(best, other):
                continue
            verdict = comparer.verdict(best, other, candidate, screened=screened)
            if verdict is None or not rules.admits(verdict, candidate):
                failures += 1
            elif other not in beaten and rules.is_better(best, other, verdict):
                return other
            else:
                members[other] = verdict
                for further, link in neighbours[other].items():
                    if further not in seen:
                        seen.add(further)
                        placement = link.placement @ verdict.matrix
                        waiting.append((further, link._replace(placement=placement), False))
        return Group(best, members)

    for start in sorted(contents, key=lambda c: (-c.row.width * c.row.height, c.sha256)):
        while start in free:
            found: Group | Content = start
            beaten: set[Content] = set()
            while not isinstance(found, Group):
                beaten.add(found)
                found = around(found, beaten)
            free -= {found.best, *found.members}
            yield found


def return_copies(
    groups: Sequence[Group], neighbours: Neighbours, comparer: Comparer, rules: Rules
) -> None:
    """A copy goes to its original's group, though a look-alike had taken it for an edit first."""
    homes = {group.best: group for group in groups}
    for group in groups:
        for member in [m for m, v in group.members.items() if v.roles[1].relation != "copy"]:
            for other, link in list(neighbours[member].items())[:MOST_FAILURES]:
                if other is group.best or other not in homes or rules.are_distinct(other, member):
                    continue
                verdict = comparer.verdict(other, member, link.swapped(), screened=True)
                is_copy = verdict and verdict.roles[1].relation == "copy"
                if verdict and is_copy and not rules.is_better(other, member, verdict):
                    del group.members[member]
                    homes[other].members[member] = verdict
                    break
