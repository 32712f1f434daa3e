"""Writes a run to W&B, as one W&B run however often it is taken up."""

import shutil
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import wandb

from surfel.digest import digest
from surfel.errors import SurfelError
from surfel.files import read_json, write_json, write_text
from surfel.harness.config import Tracker
from surfel.harness.store.result import Result
from surfel.harness.store.state import State
from surfel.harness.store.sweep import Run, Sweep
from surfel.harness.tracking import client, content
from surfel.harness.tracking.glb import preview_glb
from surfel.harness.tracking.process import receipts
from surfel.mesh.mesh import Mesh

FORMAT = 1
MAX_NEW_IDS = 20


@dataclass(frozen=True)
class Slot:
    """The place in W&B of one run, or of the table. Its receipt says what the place was last filled from."""

    sweep: Sweep
    tracker: Tracker
    settings: wandb.Settings
    name: str

    @property
    def id(self) -> str:
        """Its first, unless that has been deleted in this project."""
        return self._id_file.read_text() if self._id_file.exists() else self._first_id

    @property
    def lock(self) -> Path:
        return receipts(self.sweep) / f"{self._first_id}.lock"

    def open(self, config: dict[str, Any], **description: Any) -> wandb.Run:
        """Offline, W&B cannot resume, so the earlier attempt makes way for one that starts from step 0."""
        online = client.is_online(self.settings)
        self._receipt_file.unlink(missing_ok=True)
        for earlier in (self.sweep.folder / "wandb").glob(f"{'run' if online else 'offline-run'}-*-{self.id}*"):
            shutil.rmtree(earlier)
        for _ in range(MAX_NEW_IDS):
            try:
                return wandb.init(
                    project=self.tracker.project,
                    entity=self.tracker.entity,
                    id=self.id,
                    resume="allow" if online else None,
                    config=content.sweep_keys(self.sweep) | config,
                    **description,
                )
            except wandb.Error as error:
                if "created and deleted" not in str(error):
                    raise
                # W&B never takes a deleted run's id again. Any copy of the sweep comes to the same next one.
                write_text(self._id_file, digest(self.id))
        raise SurfelError(f"W&B refused {MAX_NEW_IDS} ids for {self.name} as those of deleted runs.")

    def is_on_server(self) -> bool:
        place = self._place
        api = wandb.Api({key: place[key] for key in ("entity", "project") if place[key]}, client.CONNECT_SECONDS)
        try:
            api.run(self.id)
        except wandb.Error as error:
            if "Could not find" not in str(error):
                raise
            return False
        return True

    def holds(self, source: Any) -> bool:
        return read_json(self._receipt_file, FORMAT) == self._receipt(source)

    def sign_for(self, source: Any) -> None:
        write_json(self._receipt_file, self._receipt(source))

    @property
    def _first_id(self) -> str:
        return digest([self.sweep.folder.name, self.name])

    @property
    def _place(self) -> dict[str, Any]:
        return {
            "server": self.settings.base_url,
            "entity": self.tracker.entity or self.settings.entity,
            "project": self.tracker.project or self.settings.project,
        }

    @property
    def _id_file(self) -> Path:
        return receipts(self.sweep) / f"{self._first_id}.{digest(self._place)}.id"

    @property
    def _receipt_file(self) -> Path:
        return receipts(self.sweep) / f"{self._first_id}.{self.settings.mode}.json"

    def _receipt(self, source: Any) -> dict[str, Any]:
        return {"format": FORMAT, **self._place, "source": digest([content.sweep_keys(self.sweep), source])}


def ending(result: Result | None) -> dict[str, Any] | None:
    """What a run's receipt is for: a run that is tried again gets another result."""
    return asdict(result) if result else None


class RunMirror:
    """One run, open in W&B. The caller holds its slot's lock."""

    def __init__(self, slot: Slot, run: Run) -> None:
        self.slot, self.run = slot, run
        self.remote = slot.open(
            name=run.label, group=slot.sweep.folder.name, job_type="run", config=content.config(run)
        )
        self.next_step = self.remote.step  # online, the first that the server lacks

    def log_new_steps(self) -> None:
        for step, values in content.curves(self.run):
            if step >= self.next_step:
                images = {key: wandb.Image(file) for key, file in content.previews(self.run, step).items()}
                self._log(step, {**values, **images})

    def finish(self, without_result: State) -> None:
        """The run's result says how it ended, if it has one."""
        result = self.run.result()
        state = State(result.status, result.reason) if result else without_result
        self.log_new_steps()
        if result:
            self._log_mesh()
            self.remote.summary.update(content.figures(result))
        if state.kind == "stopped":
            self.remote.mark_preempting()  # which makes the exit code mean preempted, and not failed
        self.remote.summary.update({"status": state.kind, "reason": state.reason})
        self.remote.finish(exit_code=int(state.kind != "done"))
        if state.kind != "stopped":
            self.slot.sign_for(ending(result))

    def _log_mesh(self) -> None:
        source, step = self.run.folder / "mesh.ply", self.run.settings.train.iterations
        if source.exists() and step >= self.next_step:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder) / "mesh.glb"
                file.write_bytes(preview_glb(Mesh.load(source)))
                self._log(step, {"mesh": wandb.Object3D(file)})

    def _log(self, step: int, values: dict[str, Any]) -> None:
        self.remote.log(values, step=step, commit=True)
        self.next_step = step + 1
