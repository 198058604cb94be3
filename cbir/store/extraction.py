"""Which vectors a collection keeps of each picture."""

import logging
from functools import cache

from cbir.errors import CbirError
from cbir.features.extraction import Extractor
from cbir.features.fingerprint import FINGERPRINT
from cbir.features.patch_codes import PATCH_CODES
from cbir.features.profiles import Profile
from cbir.features.registry import Family, families
from cbir.matching.stored_codes import codes_family, fine_codes_family
from cbir.store.catalogue import Catalogue
from cbir.store.generation import Generation

log = logging.getLogger(__name__)


def extracted_families(profile: Profile) -> list[Family]:
    """The profile's families, the fingerprint, and what it has for a search by part."""
    return [*profile.families(), *filter(None, [FINGERPRINT, *part_families(profile).values()])]


def part_families(profile: Profile) -> dict[str, Family | None]:
    """By the field of a generation that names each. Without DINOv2 there are no patch codes."""
    has_patches = profile.detail and any(f.name.startswith("dinov2") for f in profile.families())
    has_local_codes = profile.has_local_codes or profile.detail
    return {
        "local_codes": codes_family(profile.hash) if has_local_codes else None,
        "fine_codes": fine_codes_family(profile.hash) if profile.detail else None,
        "patch_codes": PATCH_CODES if has_patches else None,
    }


def unfitted_families(generation: Generation, profile: Profile) -> list[Family]:
    """The profile's families that the generation lacks, such as a new plug-in's."""
    return [family for family in profile.families() if family.spec not in generation.specs]


def extractor_for(generation: Generation, catalogue: Catalogue) -> Extractor:
    """Makes vectors that this generation can compare."""
    generation.check_installed()
    profile = catalogue.profile()
    current = {f.spec: f for f in (*families().values(), *extracted_families(profile))}
    if outdated := sorted(spec.name for spec in generation.required_specs - set(current)):
        raise CbirError(
            f"The collection's {', '.join(outdated)} vectors were made by another version; "
            "run `cbir index` to make them again."
        )
    for family in unfitted_families(generation, profile):
        if not (family.is_built_in or family.is_costly):
            _warn_once(family.name, generation.name)
    return Extractor([current[spec] for spec in generation.specs], catalogue.find)


@cache
def _warn_once(name: str, generation_name: str) -> None:
    log.warning("The collection does not use the family %r yet; run `cbir index`.", name)
