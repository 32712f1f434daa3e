"""The settings that affect each stage of a run. Two runs for which they are equal compute the same."""

from dataclasses import fields
from typing import Any

from surfel.harness.config import RunSettings, plain
from surfel.settings import TrainingSettings

# Each stage, and the one whose output it reads.
PARENTS = {"train": None, "evaluate": "train", "mesh": "train", "score": "mesh"}


def effective_settings(settings: RunSettings) -> dict[str, dict[str, Any]]:
    """For each stage that the run has, what matters beyond its parent's settings and the data's contents.

    A setting is left out only where it provably has no effect: one too many costs time, one too few a wrong result.
    """
    config = plain(settings)
    data = config["data"]
    stages = {"train": _training(config), "evaluate": {"lpips": data["lpips"]}}
    if settings.until != "train":
        median = config["raster"]["median"] if settings.mesh.depth == "median" else None
        stages["mesh"] = config["mesh"] | {"median": median}
    if settings.until == "score" and settings.data.protocol:
        stages["score"] = {"protocol": settings.data.protocol, "distance": data["tau"] or data["f1_distance"]}
    return stages


def _training(config: dict[str, Any]) -> dict[str, Any]:
    training = {field.name: config[field.name] for field in fields(TrainingSettings)}
    training["data"] = {name: config["data"][name] for name in ("downscale", "photos", "holdout")}
    if config["data"]["downscale"] is None and config["data"]["max_pixels"]:
        training["data"]["max_pixels"] = config["data"]["max_pixels"]
    if config["data"]["kind"] == "folder":  # it also tells a normalised scene from the same files as a benchmark
        training["data"]["object"] = config["data"]["object"]
    training["loss"] = {name: loss for name, loss in config["loss"].items() if loss["weight"]}
    training["device"] = config["device"].partition(":")[0]
    raster, warmup = dict(training["raster"]), dict(training["warmup"])
    training |= {"raster": raster, "warmup": warmup}

    if not (config["dist"]["weight"] and config["dist"]["form"] == "ndc_sq"):
        del training["ndc"]
    if not (training["loss"] or (config["normal"]["weight"] and config["depth"]["kind"] == "median")):
        del raster["median"]
    if not config["normal"]["weight"]:
        del training["depth"]
    for term in ("dist", "normal"):
        if not config[term]["weight"]:
            del training[term], warmup[term]
    if config["train"]["primitive"] == "gaussian" or raster["projection"] == "affine":
        # No filter, and hits in the order of their depths.
        training["raster"] = {"projection": "affine", "absolute_signal": raster["signal"] == "absolute"}
    return training
