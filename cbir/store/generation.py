"""A generation: everything that is fitted to a collection as a whole."""

import io
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from cbir._util.threads import map_in_threads
from cbir.errors import CbirError
from cbir.features.recipe import Vectors, VectorSpec
from cbir.features.registry import Family, families
from cbir.learning.hashing import allot, encode, fit_hash
from cbir.learning.space import Space, fit_sections, fit_space
from cbir.learning.weights import NEIGHBOURHOOD_SAMPLE, labelled_weights, unlabelled_weights

#: Rises when fitting improves. An older generation still serves, until the next `index` refits it.
METHOD = 2
CODE_BYTES = 64
HANDMADE_BLOCK_BITS = 128
# Words may ask for what few pictures show, which lies along the weaker axes.
TEXT_AXES = 512
PART_FIELDS = ("local_codes", "fine_codes", "patch_codes")


@dataclass(frozen=True)
class FittedFamily:
    spec: VectorSpec
    kind: str
    space: Space
    #: From the space to this family's block of bits.
    projection: np.ndarray
    #: The usual length of a raw vector.
    length: float = 1.0


@dataclass(frozen=True)
class Generation:
    """Maps stored vectors to embeddings and codes.

    An *embedding* is every family's unit vector, end to end. *Blocks* are every family's bits,
    end to end. A *code* takes from each block a number of bytes that follows the family's weight.
    """

    families: tuple[FittedFamily, ...]
    #: One for each family, summing to one.
    weights: np.ndarray
    #: How many pictures the collection had.
    fitted_count: int
    #: The local codes that the segments index, if any.
    local_codes: VectorSpec | None = None
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    method: int = METHOD
    #: What `index --detail` adds to the segments.
    fine_codes: VectorSpec | None = None
    patch_codes: VectorSpec | None = None
    #: For each family that awaits a second pass, how many pictures have it and how many should.
    #: It has no weight.
    unfinished: dict[str, tuple[int, int]] = field(default_factory=dict)

    @cached_property
    def specs(self) -> list[VectorSpec]:
        return [family.spec for family in self.families]

    @cached_property
    def required_specs(self) -> set[VectorSpec]:
        """All that its segments are built from."""
        return {*self.specs, *self.keypoint_specs, *filter(None, [self.patch_codes])}

    @property
    def keypoint_specs(self) -> list[VectorSpec]:
        """The local codes that it indexes, the coarser first."""
        return [spec for spec in (self.local_codes, self.fine_codes) if spec]

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many of an embedding's columns each family has."""
        return np.array([family.space.size for family in self.families])

    @cached_property
    def starts(self) -> np.ndarray:
        """Each family's first column in an embedding."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def block_bytes(self) -> np.ndarray:
        return np.array([family.projection.shape[1] // 8 for family in self.families])

    def uninstalled(self) -> list[str]:
        """The names of its families that this process does not have in any version."""
        return sorted(spec.name for spec in self.specs if spec.name not in families())

    def check_installed(self) -> None:
        if names := self.uninstalled():
            raise CbirError(
                f"The collection uses the family {names[0]!r}, which is not installed; install "
                "its plug-in, or run `cbir index` to search without it. Its vectors are kept."
            )

    def embed(self, vectors: Vectors) -> np.ndarray:
        """`(pictures, columns)` float32, from a `(pictures, size)` table for each spec."""
        self.check_installed()
        tables = (families()[spec.name].table(vectors[spec]) for spec in self.specs)
        return np.hstack([f.space.embed(t) for f, t in zip(self.families, tables, strict=True)])

    def pieces(self, embeddings: np.ndarray) -> list[np.ndarray]:
        """Each family's columns."""
        return np.split(embeddings, self.starts[1:], axis=1)

    def sections(self, embeddings: np.ndarray) -> list[np.ndarray]:
        """The unit rows of all that has a weight: each family, or each of its sections."""
        pieces = zip(self.families, self.pieces(embeddings), strict=True)
        return [section for family, piece in pieces for section in family.space.sections(piece)]

    @property
    def section_kinds(self) -> list[str]:
        return [family.kind for family in self.families for _ in family.space.shares]

    @property
    def section_weights(self) -> np.ndarray:
        pairs = zip(self.families, self.weights, strict=True)
        return np.concatenate(
            [weight * np.array(f.space.shares, np.float32) for f, weight in pairs]
        )

    def with_section_weights(self, weights: np.ndarray) -> "Generation":
        """A family's weight is the sum of its sections'. Its embeddings change with their ratio."""
        ends = np.cumsum([len(family.space.shares) for family in self.families])
        each = np.split(weights, ends[:-1])
        families = tuple(
            replace(f, space=replace(f.space, shares=tuple((own / own.sum()).tolist())))
            if own.any()
            else f
            for f, own in zip(self.families, each, strict=True)
        )
        sums = np.array([own.sum() for own in each], np.float32)
        return replace(self, families=families, weights=sums)

    def with_supervised_weights(self, vectors: Vectors, classes: np.ndarray) -> "Generation":
        """With weights that tell these pictures' classes apart better."""
        sections = self.sections(self.embed(vectors))
        return self.with_section_weights(
            labelled_weights(sections, self.section_kinds, classes, self.section_weights)
        )

    def blocks(self, embeddings: np.ndarray) -> np.ndarray:
        pieces = zip(self.pieces(embeddings), self.families, strict=True)
        return np.hstack([encode(piece, family.projection) for piece, family in pieces])

    def codes(self, blocks: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`(pictures, CODE_BYTES)`, so that plain Hamming distance weighs the families."""
        taken = allot(weights, self.block_bytes, CODE_BYTES)
        starts = np.cumsum(self.block_bytes) - self.block_bytes
        columns = np.concatenate([at + np.arange(n) for at, n in zip(starts, taken, strict=True)])
        codes = np.zeros((len(blocks), CODE_BYTES), np.uint8)
        codes[:, : len(columns)] = blocks.take(columns, axis=1)
        return codes

    def to_bytes(self) -> bytes:
        header = {
            "name": self.name,
            "fitted_count": self.fitted_count,
            **{name: getattr(self, name) for name in PART_FIELDS},
            "families": [(f.spec, f.kind, f.space.rooted) for f in self.families],
            "shares": {family.spec.name: family.space.shares for family in self.families},
            "lengths": {family.spec.name: family.length for family in self.families},
            "method": self.method,
            "unfinished": self.unfinished,
        }
        arrays = {"header": np.array(json.dumps(header)), "weights": self.weights}
        for family in self.families:
            arrays[f"{family.spec.name}.centre"] = family.space.centre
            arrays[f"{family.spec.name}.axes"] = family.space.axes
            arrays[f"{family.spec.name}.projection"] = family.projection
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Generation":
        arrays = np.load(io.BytesIO(content))
        header = json.loads(arrays["header"].item())
        families = tuple(
            FittedFamily(
                VectorSpec(*spec),
                kind,
                Space(
                    rooted,
                    arrays[f"{spec[0]}.centre"],
                    arrays[f"{spec[0]}.axes"],
                    tuple(header.get("shares", {}).get(spec[0], Space.shares)),
                ),
                arrays[f"{spec[0]}.projection"],
                header.get("lengths", {}).get(spec[0], FittedFamily.length),
            )
            for spec, kind, rooted in header["families"]
        )
        parts = {name: VectorSpec(*header[name]) for name in PART_FIELDS if header.get(name)}
        return cls(
            families,
            arrays["weights"],
            header["fitted_count"],
            name=header["name"],
            method=header.get("method", 1),
            unfinished={name: tuple(own) for name, own in header.get("unfinished", {}).items()},
            **parts,
        )


def fit_family(family: Family, sample: Vectors) -> FittedFamily | None:
    """None if no picture of the sample has its vector."""
    vectors = family.table(sample[family.spec])
    vectors = vectors[~np.isnan(vectors[:, 0])]
    if not len(vectors):
        return None
    axes = family.axes or (TEXT_AXES if family.embed_texts else None)
    if family.sections and family.columns is None:
        space = fit_sections(vectors, family.values, family.sections, axes)
    else:
        space = fit_space(vectors, family.values, family.columns, axes)
    bits = 8 * CODE_BYTES if family.values == "embedding" else HANDMADE_BLOCK_BITS
    projection = fit_hash(space.embed(vectors), bits)
    length = max(float(np.linalg.norm(vectors, axis=1).mean()), 1e-12)
    return FittedFamily(family.spec, family.kind, space, projection, length)


def fit_generation(families: Sequence[Family], sample: Vectors, count: int) -> Generation | None:
    """Fit to a sample of a collection of `count` pictures. A family with no vectors is left out."""
    largest_first = sorted(families, key=lambda family: -family.size)
    fitted = tuple(filter(None, map_in_threads(partial(fit_family, sample=sample), largest_first)))
    if not fitted:
        return None
    unweighted = Generation(fitted, np.ones(len(fitted), np.float32), count)
    few = unweighted.embed({spec: table[:NEIGHBOURHOOD_SAMPLE] for spec, table in sample.items()})
    sections, kinds = unweighted.sections(few), unweighted.section_kinds
    return unweighted.with_section_weights(
        unlabelled_weights(sections, kinds, unweighted.section_weights)
    )
