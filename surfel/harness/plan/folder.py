"""What data=folder chooses for its user, and how it says so."""

from collections.abc import Iterable
from statistics import mode

from surfel.harness.config import Data, Launch, RunSettings
from surfel.harness.plan.overrides import Choice

# A step of recipe=best on one core of an AMD EPYC, on real captures.
_STEP_SECONDS, _PIXEL_SECONDS = 0.005, 3e-7
_THREAD_EXPONENT = 0.8


def with_folder_defaults(choices: tuple[Choice, ...]) -> tuple[Choice, ...]:
    """Hydra lets no data option pick the recipe, which comes after it, and knows nothing of the device."""
    typed = {choice.key: choice.value for choice in choices}
    if typed.get("data") != "folder":
        return choices
    if "recipe" not in typed:
        choices += (Choice("recipe", "best"),)
    if "effort" not in typed:
        on_gpu = _is_on_gpu(typed.get("device", "auto"), typed.get("cluster", "local"))
        choices += (Choice("effort", "gpu" if on_gpu else "cpu"),)
    return choices


def _is_on_gpu(device: str, cluster: str) -> bool:
    if device == "auto" and cluster == "local":
        import torch

        return torch.cuda.is_available()
    return device != "cpu"


def describe_choices(runs: Iterable[RunSettings], launch: Launch) -> list[str]:
    own = [settings for settings in runs if settings.data.kind == "folder"]
    sizes = {data: _usual_size(data) for data in {settings.data for settings in own}}
    return list(dict.fromkeys(_describe(settings, launch, *sizes[settings.data]) for settings in own))


def _usual_size(data: Data) -> tuple[int, int]:
    from surfel.data.images import reduced_size
    from surfel.harness.datasets import photo_sizes

    return reduced_size(mode(photo_sizes(data)), data.downscale, data.max_pixels)


def _describe(settings: RunSettings, launch: Launch, width: int, height: int) -> str:
    import torch

    steps = settings.train.iterations
    what = f"recipe={settings.recipe} trains {steps} steps at {width}x{height}"
    if _is_on_gpu(settings.device, launch.cluster.kind):
        how_long = "on a GPU; the progress bar gives the time left"
    else:
        threads = launch.cluster.cpus if launch.cluster.kind == "slurm" else torch.get_num_threads()
        seconds = steps * (_STEP_SECONDS + _PIXEL_SECONDS * width * height) / threads**_THREAD_EXPONENT
        how_long = f"on the CPU, in roughly {max(1, round(seconds / 60))} min"
    return f"{what}, {how_long}. `schedule` and `data.max_pixels` trade time for detail."
