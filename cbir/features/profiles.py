"""Profiles: the named sets of families that a collection can use."""

from cbir.errors import CbirError
from cbir.features.registry import Family, families

PROFILES = ("default", "classic", "fast")


def profile_families(profile: str) -> list[Family]:
    if profile not in PROFILES:
        raise CbirError(f"There is no profile {profile!r}; choose from {', '.join(PROFILES)}.")
    return [family for family in families().values() if profile in family.profiles]
