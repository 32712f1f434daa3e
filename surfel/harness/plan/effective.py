"""The settings that affect each stage of a run. Two runs for which they are equal compute the same."""

from dataclasses import fields

from surfel.config.schema import Config, plain
from surfel.parts import is_ours
from surfel.settings import Settings, TrainingSettings

# These act only through the settings that follow them.
_FOLLOWED = (
    "steps",
    "stereo_share",
    "stereo_decay",
    "settle",
    "period",
    "dist_warmup",
    "normal_warmup",
    "early_warmup",
)
_LOADING = ("downscale", "max_pixels", "photos", "holdout", "object")
_SCORING = ("f1_distance", "tau", "sampling")


def effective_settings(settings: Settings) -> dict[str, Config]:
    """For each stage, in order, what matters beyond the stage that it reads and the contents of its files.

    A setting is left out only where it provably has no effect: one too many costs time, one too few a wrong result.
    """
    config = plain(settings)
    data = config["data"]
    own = {key: value for key, value in data.items() if key not in ("root", "truth", "scenes", "better")}
    loading = scoring = own  # a user's part may read any of them
    if is_ours("data", data["kind"]):
        loading, scoring = {key: data[key] for key in _LOADING}, {key: data[key] for key in _SCORING}
    scene = {"data": loading | {"kind": data["kind"]}, "device": config["device"].partition(":")[0]}
    if data["downscale"]:  # the first results name both
        scene["data"]["max_pixels"] = None

    stages: dict[str, Config] = {}
    if settings.mesh_file:
        stages["load"] = scene if settings.metric else {}
    elif settings.surfels_file:
        stages["load"] = scene | {"raster": config["raster"], "train": {"background": config["train"]["background"]}}
    else:
        stages["train"] = scene | _training(settings, config)
    if not settings.mesh_file:
        stages["evaluate"] = {"lpips": data["lpips"]}
        if settings.until != "train":
            stages["mesh"] = config["mesh"]
    if settings.until == "score" or settings.mesh_file:
        stages["score"] = scoring
    return stages | {f"metric.{name}": metric["options"] for name, metric in config["metric"].items()}


def parent_of(stage: str, stages: list[str]) -> str | None:
    """The stage whose output it reads."""
    if stage == stages[0]:
        return None
    return "mesh" if "mesh" in stages and stage not in ("evaluate", "mesh") else stages[0]


def parts_of(stage: str, settings: Settings) -> list[tuple[str, str]]:
    """The kind and name of each part that the stage runs. A scene counts as it is loaded, whichever part loads it."""
    kind, _, name = stage.partition(".")
    return {
        "train": [("strategy", settings.strategy.name), *(("loss", name) for name in settings.active_losses)],
        "mesh": [("mesh", settings.mesh.method)],
        "score": [("data", settings.data.kind)],
        "metric": [("metric", name)],
    }.get(kind, [])


def _training(settings: Settings, config: Config) -> Config:
    training = {each.name: config[each.name] for each in fields(TrainingSettings)}
    training["strategy"] = config["strategy"]
    training["loss"] = {name: config["loss"][name] for name in settings.active_losses}
    if not is_ours("strategy", settings.strategy.name):
        return training  # it is shown all of them
    training["schedule"] = {key: value for key, value in config["schedule"].items() if key not in _FOLLOWED}
    if settings.train.start.points == "sparse":
        start = {key: value for key, value in config["train"]["start"].items() if key not in ("planes", "backdrop")}
        training["train"] = config["train"] | {"start": start}
    training["warmup"] = {term: step for term, step in config["warmup"].items() if config[term]["weight"]}
    if not (settings.dist.weight and settings.dist.form == "ndc_sq"):
        del training["ndc"]
    if not settings.dist.weight:
        del training["dist"]
    if not settings.normal.weight:
        del training["normal"], training["depth"]
    if settings.train.primitive == "gaussian" or settings.raster.projection == "affine":
        # No filter, and hits in the order of their depths.
        training["raster"] = {"projection": "affine", "absolute_signal": settings.raster.signal == "absolute"}
    return training
