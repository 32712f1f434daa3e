"""What a user should hear before anything is trained."""

from collections.abc import Iterable
from functools import cache

from surfel.harness.config import Cluster
from surfel.harness.plan.inputs import InputFiles
from surfel.settings import Settings

# A step of recipe=best on one core of an AMD EPYC, on real captures.
_STEP_SECONDS, _PIXEL_SECONDS = 0.005, 3e-7
_THREAD_EXPONENT = 0.8


def announcements(trainings: Iterable[Settings], cluster: Cluster, files: InputFiles) -> list[str]:
    size_of = cache(lambda benchmark: benchmark.photo_size())
    lines: list[str] = []
    for settings in trainings:
        lines += _idle_losses(settings)
        if settings.effort != "protocol":
            lines.append(_effort(settings, cluster, *size_of(files.benchmark(settings))))
    return list(dict.fromkeys(lines))


def _idle_losses(settings: Settings) -> list[str]:
    starts = {f"loss.{name}.after": loss.after for name, loss in settings.active_losses.items()}
    starts |= {f"warmup.{name}": step for name, step in vars(settings.warmup).items() if getattr(settings, name).weight}
    idle = [key for key, step in starts.items() if step + 1 >= settings.train.iterations]
    return [f"Training stops before {key}, so that loss will have no effect." for key in idle]


def _effort(settings: Settings, cluster: Cluster, width: int, height: int) -> str:
    import torch

    steps, how_long = settings.train.iterations, "on a GPU; the progress bar gives the time left"
    if settings.device == "cpu":
        threads = cluster.cpus if cluster.kind == "slurm" else torch.get_num_threads()
        seconds = steps * (_STEP_SECONDS + _PIXEL_SECONDS * width * height) / threads**_THREAD_EXPONENT
        how_long = f"on the CPU, in roughly {max(1, round(seconds / 60))} min"
    what = f"recipe={settings.recipe} trains {steps} steps at {width}x{height}"
    return f"{what}, {how_long}. `schedule` and `data.max_pixels` trade time for detail."
