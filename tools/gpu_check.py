"""Everything that needs a real GPU, without the network or Open3D. Each stage can run alone; see docs/cuda.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

CHECKOUT = Path(__file__).resolve().parents[1]
WORK = CHECKOUT / "build" / "gpu-check"
LARGE_COUNT = 3_000_000
Record = dict[str, Any]


def run(*command: str | Path, **environment: str) -> Record:
    """Shows the output as it comes, and keeps its end."""
    print("+", *command, flush=True)
    # Ninja and CMake may stand beside this Python, in an environment that was never activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        command, cwd=CHECKOUT, env={**os.environ, "PATH": path, **environment}, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    ) as process:  # fmt: skip
        lines = []
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line.rstrip())
    return {"passed": process.returncode == 0, "output": lines[-12:]}


def python(*arguments: str | Path, **environment: str) -> Record:
    return run(sys.executable, *arguments, **environment)


def all_of(parts: dict[str, Record]) -> Record:
    return {"passed": all(part["passed"] for part in parts.values()), **parts}


def shared() -> Path:
    return Path(os.environ["SURFEL_SHARED"]).resolve()


def scan(name: str) -> list[str]:
    return ["data=dtu", f"data.root={shared() / 'data/dtu'}", f"data.scene={name}", "data.downscale=1", "device=cuda"]


def architecture() -> str:
    return "{}.{}".format(*torch.cuda.get_device_capability())


def build() -> Record:
    install = ["-m", "pip", "install", "--quiet", "--no-index", "--find-links", "wheels"]
    libraries = python(*install, "--requirement", "tools/gpu-requirements.txt")
    peer = python(*install, "--no-deps", "gsplat==1.5.3")  # or pip would check torch's own requirements too
    kernels = python(
        *install, "--no-build-isolation", "--no-deps", "--editable", ".",
        SURFEL_BUILD_KERNELS="cuda", CUDAARCHS=architecture().replace(".", ""),
    )  # fmt: skip
    return all_of(
        {"libraries": libraries, "gsplat": peer, "kernels": kernels, "import": python("-c", "import surfel._cuda")}
    )


def tests() -> Record:
    return python("-m", "pytest", "-q", "--backend", "cuda")


def sanitizer() -> Record:
    if not shutil.which("compute-sanitizer"):
        return {"passed": False, "output": ["compute-sanitizer is not installed."]}
    tool = ["compute-sanitizer", "--error-exitcode", "1"]
    trial = run(*tool, sys.executable, "-c", "import torch; torch.ones(1, device='cuda').item()")
    if not trial["passed"]:
        return {"passed": False, "output": ["This machine refuses compute-sanitizer.", *trial["output"]]}
    cases = "kernels_match or long_ray or long_thin or sees_nothing or one_short or overflows or thread_count"
    command = [sys.executable, "-m", "pytest", "-q", "--backend", "cuda", "-k", cases]
    # Torch's cache of memory would hide an overrun of one of its tensors.
    return all_of(
        {
            name: run(*tool, "--tool", name, *command, PYTORCH_NO_CUDA_MEMORY_CACHING="1")
            for name in ("memcheck", "racecheck", "synccheck")
        }
    )


def train() -> Record:
    """scan65's 30k steps, twice."""
    shutil.rmtree(WORK / "runs", ignore_errors=True)
    record = all_of(
        {name: python("bench/run.py", *scan("scan65"), "until=train", f"out={WORK / 'runs' / name}") for name in "ab"}
    )
    if not record["passed"]:
        return record
    first, second = sorted((WORK / "runs").rglob("surfels.ply"))
    shutil.copy(first, WORK / "scan65.ply")
    results = [json.loads(model.with_name("result.json").read_text()) for model in (first, second)]
    equal = first.read_bytes() == second.read_bytes()
    figures = {key: [result[key] for result in results] for key in ("seconds", "surfels", "metrics")}
    return {"passed": equal, "bitwise_equal": equal, **figures}


def grow() -> Record:
    """Trains scan65's model on at twice the size, with an ever lower densification threshold, to 3M surfels."""
    from surfel import Surfels, configure
    from surfel.data.load import load_scene
    from surfel.train.trainer import Trainer

    settings = configure(*scan("scan65"), "schedule.densify_before=99999", "schedule.reset_interval=99999")
    trainer = Trainer(load_scene(settings.data.folder, 0.5), settings, Surfels.load(WORK / "scan65.ply").to("cuda"))
    trainer.next_step = 15001
    while len(trainer.surfels) < LARGE_COUNT and trainer.next_step < 25000:
        rules = replace(settings.train.densify, threshold=1e-4 * 0.5 ** ((trainer.next_step - 15000) / 500))
        trainer.strategy.settings = replace(settings, train=replace(settings.train, densify=rules))
        trainer.advance(25000)
    trainer.strategy.settings = replace(settings, schedule=replace(settings.schedule, densify_before=0))
    settled = trainer.next_step + 1000
    while trainer.next_step < settled:
        trainer.advance(settled)
    trainer.surfels.save(WORK / "grown.ply")
    return {"passed": len(trainer.surfels) >= LARGE_COUNT, "surfels": len(trainer.surfels)}


def peer() -> Record:
    """Compiles gsplat's kernels, which takes minutes the first time."""
    os.environ.setdefault("TORCH_CUDA_ARCH_LIST", architecture())
    os.environ.setdefault("MAX_JOBS", str(os.cpu_count()))
    return python("-c", "import gsplat; from gsplat.cuda._backend import _C; assert _C; print(gsplat.__version__)")


def benchmark() -> Record:
    models = {
        "scan901": ("scan901", shared() / "release/scan901/surfels.ply"),
        "scan65": ("scan65", WORK / "scan65.ply"),
        "grown": ("scan65", WORK / "grown.ply"),
    }
    parts = {"gsplat": peer()}
    for name, (scene, model) in models.items():
        figures = WORK / f"{name}.json"
        sizes = ["--widths", "800", "1600", "--views", "49", "--rounds", "3"]
        parts[name] = python("bench/speed.py", *scan(scene), "--surfels", model, *sizes, "--json", figures)
        if parts[name]["passed"]:
            parts[name] = {"passed": True, "figures": json.loads(figures.read_text())}
    return all_of(parts)


STAGES: dict[str, Callable[[], Record]] = {
    stage.__name__: stage for stage in (build, tests, sanitizer, train, grow, peer, benchmark)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(STAGES)}; all by default")
    parser.add_argument("--results", type=Path, default=WORK / "results.json")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {unknown.pop()}")
    if not torch.cuda.is_available():
        sys.exit("Error: torch sees no GPU.")
    if "SURFEL_SHARED" not in os.environ:
        sys.exit("Error: set SURFEL_SHARED to the folder of reference outputs and scenes.")
    if len(options.stages) != 1:
        # A process for each, since one cannot import what it has just installed, and a CUDA error spoils it.
        command = [sys.executable, __file__, "--results", options.results]
        failed = [name for name in options.stages or STAGES if subprocess.run([*command, name]).returncode]
        sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)

    WORK.mkdir(parents=True, exist_ok=True)
    name, start = options.stages[0], time.perf_counter()
    record: Record = {"passed": False}
    try:
        record = STAGES[name]()
    finally:
        record |= {"stage_seconds": round(time.perf_counter() - start), "torch": torch.__version__}
        record["finished"] = datetime.now(UTC).isoformat(timespec="seconds")
        results = json.loads(options.results.read_text()) if options.results.exists() else {}
        results.setdefault(torch.cuda.get_device_name(), {})[name] = record
        options.results.write_text(json.dumps(results, indent=2) + "\n")
    sys.exit(not record["passed"])


if __name__ == "__main__":
    main()
