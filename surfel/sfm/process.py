"""The only code that imports pycolmap, which replaces signal handlers. It runs as a script: process.py FOLDER THREADS.

FOLDER holds images/ and task.json. That lists `cameras`, each as COLMAP's model, width, height and params, and
`photos`, each with its `name`, its `camera` and, to triangulate only, its `pose`. The answer is FOLDER/answer.npz.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np  # before pycolmap, which otherwise corrupts zlib
import pycolmap
from scipy.cluster.vq import vq

# Few photos stand far apart, and need many features each. They share a budget, since matching takes most of the time.
LEAST_FEATURES, MOST_FEATURES, ALL_FEATURES = 2000, 8192, 140_000
MOST_LOST = 0.1  # of the photos: if more have no pose, a second attempt spares no cost
LEAST_CONTRAST = 0.003  # under half of COLMAP's, so that plain objects get features too
NEXT_IN_ORDER = 3  # each photo is matched with so many that follow it,
MOST_ALIKE = 8  # and with so many others that look like it
WIDEST_PAIR = np.radians(70)  # between their axes; SIFT finds nothing true across more
WORDS = 64
SEED = 0


def main(folder: Path, threads: int) -> None:
    task = json.loads((folder / "task.json").read_bytes())
    count, is_posed = len(task["photos"]), "pose" in task["photos"][0]
    features = LEAST_FEATURES if is_posed else min(max(ALL_FEATURES // count, LEAST_FEATURES), MOST_FEATURES)
    model = _attempt(task, folder, features, MOST_ALIKE, threads)
    if count - model.num_reg_images() > MOST_LOST * count and features < MOST_FEATURES:
        second = _attempt(task, folder, MOST_FEATURES, 2 * MOST_ALIKE, threads)
        model = max(model, second, key=lambda found: found.num_reg_images())
    _save(model, folder / "answer.npz")


def _attempt(task: dict[str, Any], folder: Path, features: int, alike: int, threads: int) -> pycolmap.Reconstruction:
    database, images = folder / f"database-{features}.db", folder / "images"
    names = [photo["name"] for photo in task["photos"]]
    pycolmap.set_random_seed(SEED)
    model = _register(task, database)
    signatures = _signatures(_extract(database, images, len(names), features, threads))

    def match(pairs: list[tuple[int, int]]) -> None:
        _match(database, [f"{names[a]} {names[b]}" for a, b in pairs], threads)

    def reconstruct() -> list[pycolmap.Reconstruction]:
        return list(pycolmap.incremental_mapping(database, images, folder, _options()).values())

    match([(a, b) for a in range(len(names)) for b in range(a + 1, min(a + 1 + NEXT_IN_ORDER, len(names)))])
    if model.num_reg_images():
        match(_alike(signatures, [model], alike))
        options = _options()
        options.triangulation.ignore_two_view_tracks = False
        return pycolmap.triangulate_points(model, database, images, folder, options=options)
    # A can's back may look like its front, and matching the two folds the orbit in half. Neighbours in the list
    # are safe from that, so a first model from those alone tells which photos face opposite ways.
    match(_alike(signatures, reconstruct(), alike))
    return max(reconstruct(), key=lambda found: found.num_reg_images(), default=model)


def _options() -> pycolmap.IncrementalPipelineOptions:
    """On one thread, so that the answer repeats, and with fewer adjustments than COLMAP makes."""
    options = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=SEED)
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.4
    options.ba_global_max_refinements, options.ba_local_max_refinements = 2, 1
    options.ba_global_function_tolerance = options.ba_local_function_tolerance = 1e-5
    return options


def _register(task: dict[str, Any], path: Path) -> pycolmap.Reconstruction:
    """Fills the database, with a photo's place in the list as its id. Returns a model of the photos that have poses."""
    model = pycolmap.Reconstruction()
    with pycolmap.Database.open(path) as database:
        for number, fields in enumerate(task["cameras"], 1):
            camera = pycolmap.Camera(camera_id=number, **fields)
            model.add_camera_with_trivial_rig(camera)
            database.write_camera(camera, use_camera_id=True)
            database.write_rig(model.rig(number), use_rig_id=True)
        for number, photo in enumerate(task["photos"], 1):
            image = pycolmap.Image(name=photo["name"], camera_id=photo["camera"] + 1, image_id=number)
            if "pose" in photo:
                model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(np.array(photo["pose"])))
            else:
                model.add_image_with_trivial_frame(image)
            database.write_frame(model.frame(number), use_frame_id=True)
            database.write_image(model.image(number), use_image_id=True)
    return model


def _extract(path: Path, images: Path, count: int, features: int, threads: int) -> list[np.ndarray]:
    """Each photo's descriptors."""
    options = pycolmap.FeatureExtractionOptions(num_threads=threads)
    options.sift.max_num_features, options.sift.peak_threshold = features, LEAST_CONTRAST
    pycolmap.extract_features(path, images, extraction_options=options, device=pycolmap.Device.cpu)
    with pycolmap.Database.open(path) as database:
        return [np.array(database.read_descriptors(number).data) for number in range(1, count + 1)]


def _match(database: Path, pairs: list[str], threads: int) -> None:
    listing = database.with_name("pairs.txt")
    listing.write_text("\n".join(pairs))
    verification = pycolmap.TwoViewGeometryOptions()
    verification.ransac.random_seed = SEED
    pycolmap.match_image_pairs(
        database,
        pycolmap.FeatureMatchingOptions(num_threads=threads),
        pycolmap.ImportedPairingOptions(match_list_path=listing),
        verification,
        pycolmap.Device.cpu,
    )


def _alike(signatures: np.ndarray, models: list[pycolmap.Reconstruction], count: int) -> list[tuple[int, int]]:
    """Pairs from anywhere in the list, but for those that a model has facing apart. There are a few for each photo."""
    places = np.arange(len(signatures))
    allowed = abs(places - places[:, None]) > NEXT_IN_ORDER
    for model in models:
        posed = np.array(model.reg_image_ids())
        axes = np.array([model.image(number).viewing_direction() for number in posed])
        allowed[np.ix_(posed - 1, posed - 1)] &= axes @ axes.T > np.cos(WIDEST_PAIR)
    ranks = np.argsort(np.where(allowed, -signatures @ signatures.T, np.inf), kind="stable")[:, :count]
    return sorted({(min(a, b), max(a, b)) for a, best in enumerate(ranks.tolist()) for b in best if allowed[a, b]})


def _signatures(descriptors: list[np.ndarray]) -> np.ndarray:
    """VLAD (Jégou et al. 2010): for each visual word, the direction in which a photo's descriptors depart from it."""
    pool = np.concatenate([own.reshape(-1, 128) for own in descriptors])
    signatures = np.zeros((len(descriptors), WORDS, 128), np.float32)
    if len(pool):
        words = np.random.default_rng(SEED).choice(pool, WORDS).astype(np.float32)
        for signature, own in zip(signatures, descriptors, strict=True):
            if len(own):
                nearest, _ = vq(own.astype(np.float32), words)
                np.add.at(signature, nearest, own - words[nearest])
    flat = _unit(signatures).reshape(len(descriptors), -1)
    return _unit(flat - flat.mean(axis=0))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _save(model: pycolmap.Reconstruction, path: Path) -> None:
    images = [model.image(number) for number in sorted(model.reg_image_ids())]
    points = [model.point3D(number) for number in sorted(model.point3D_ids())]
    np.savez(
        path,
        photos=np.array([image.image_id - 1 for image in images], int),
        poses=np.array([[*image.cam_from_world().matrix(), (0, 0, 0, 1)] for image in images]),
        lenses=np.array([model.camera(image.camera_id).params for image in images]),
        positions=np.array([point.xyz for point in points]).reshape(-1, 3),
        colors=np.array([point.color for point in points], np.uint8).reshape(-1, 3),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
