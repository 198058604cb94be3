"""Learn visual words from folders of pictures, in memory that does not grow with their number."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cbir._util.files import PathLike
from cbir._util.lists import one_or_many
from cbir._util.outputs import check_outputs, writing_output
from cbir._util.progress import Progress, quietly
from cbir.errors import CbirError
from cbir.features.dense_sift import dense_sift, mirrored
from cbir.features.extraction import WORKING_SIDE_PX
from cbir.features.vocabulary import PAIRS, Vocabulary
from cbir.images import Picture
from cbir.images.sampling import draw_from_each, sample_pictures

# About 400 patches for each word to be fitted, which take 50 MB.
SAMPLED_PATCHES = 100_000
# That leaves 50 patches from each picture; reading more pictures would mostly add time.
SAMPLED_PICTURES = 2_000
# Bounds the time of k-means. Words need not have converged to be useful.
ROUNDS = 30


@dataclass(frozen=True)
class LearnedVocabulary:
    """The result of `learn_vocabulary`.

    Attributes
    ----------
    vocabulary : Vocabulary
        Its `centres` have a row for each visual word.
    pictures, patches : int
        How many of each it was fitted to.
    """

    vocabulary: Vocabulary
    pictures: int
    patches: int

    def save(self, path: PathLike) -> None:
        """Write the vocabulary.

        Parameters
        ----------
        path : path
            The file, for the `vocabulary` of `indexer.index` and `train`.

        Raises
        ------
        CbirError
            If the file cannot be written, or is a picture that cbir did not write.
        """
        with writing_output(path) as file:
            file.write(self.vocabulary.to_bytes())


def learn_vocabulary(
    folders: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    on_progress: Progress = quietly,
) -> LearnedVocabulary:
    """Learn the spatial pyramid's visual words from your own pictures.

    Parameters
    ----------
    folders : path or list of path
        A sample of the pictures below them is used. Unreadable ones are logged and left out.
    output : path, optional
        The file to write, for the `vocabulary` of `indexer.index` and `train`.
    on_progress : callable, optional
        Called with the work done and the total.

    Returns
    -------
    LearnedVocabulary

    Raises
    ------
    CbirError
        If the pictures have too little detail, or `output` cannot be written.
    """
    folders = list(one_or_many(folders))
    check_outputs(output, inputs=folders)
    paths = sample_pictures(folders, SAMPLED_PICTURES)

    def patches(picture: Picture, rng: np.random.Generator) -> np.ndarray:
        found = dense_sift(picture)
        return _facing_right(found[rng.permutation(len(found))[: SAMPLED_PATCHES // len(paths)]])

    samples = draw_from_each(paths, WORKING_SIDE_PX, patches, on_progress)
    descriptors = np.concatenate(samples)
    learned = LearnedVocabulary(_cluster(descriptors), len(samples), len(descriptors))
    if output is not None:
        learned.save(output)
    return learned


def _facing_right(descriptors: np.ndarray) -> np.ndarray:
    """Each patch or its mirror image, whichever brightens rightwards: one word of each pair."""
    rightwards = np.cos(np.arange(descriptors.shape[1]) * np.pi / 4).astype(np.float32)
    return np.where((descriptors @ rightwards < 0)[:, None], mirrored(descriptors), descriptors)


def _cluster(descriptors: np.ndarray) -> Vocabulary:
    import faiss
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(descriptors) >= PAIRS:
        clusters = faiss.Kmeans(
            descriptors.shape[1],
            PAIRS,
            niter=ROUNDS,
            min_points_per_centroid=1,
            max_points_per_centroid=SAMPLED_PATCHES,
        )
        clusters.train(descriptors)
        if len(np.unique(clusters.assign(descriptors)[1])) > PAIRS // 2:
            centres = np.asarray(clusters.centroids)
            alike_together = leaves_list(linkage(centres, "ward", optimal_ordering=True))
            return Vocabulary.with_mirror_images(centres[alike_together])
    raise CbirError("The pictures have too little detail to learn words from; add more pictures.")
