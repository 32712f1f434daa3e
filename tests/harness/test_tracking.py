"""The W&B mirror, read back from its offline files, or from a stand-in for W&B's server on loopback."""

import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections import defaultdict
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from surfel.config.schema import settings_from
from surfel.errors import SurfelError
from surfel.files import is_locked, locked, write_text
from surfel.harness.config import Tracker
from surfel.harness.plan.compose import plan
from surfel.harness.plan.place import Placer
from surfel.harness.report.archive import archive
from surfel.harness.stages.signals import Stopped
from surfel.harness.store.job import Job, read_ticket
from surfel.harness.store.sweep import Sweep
from surfel.harness.tracking import content, follow, process
from surfel.harness.tracking.glb import preview_glb
from surfel.mesh.mesh import Mesh
from tests.harness.commands import TINY, call, finish, only_sweep, start, wait_for, worker_of
from tests.harness.sweeps import write_sweep

pytest.importorskip("wandb")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds its workers in /proc")
SHORT = [*TINY, "train.iterations=200"]
MESHED = [*(word for word in SHORT if word != "until=train"), "until=mesh", "mesh.voxel=0.02", "mesh.truncation=0.08"]
STEPS = [50, 100, 150, 199]
WANDB = Tracker("wandb", "surfel")


@pytest.fixture(scope="module", autouse=True)
def offline(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        home = tmp_path_factory.mktemp("wandb")
        for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR", "ARTIFACT_DIR"):
            patch.setenv(f"WANDB_{name}", str(home))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        yield


class Server(BaseHTTPRequestHandler):
    """Answers what wandb asks in order to log, resume and save a view. It keeps every history row that it is sent."""

    def do_PUT(self):
        self.body()
        self.server.files.append(self.path)
        self.answer({})

    def do_POST(self):
        request = json.loads(self.body())
        if "upsertBucket" in request.get("query", "") and request["variables"]["name"] in self.server.deleted:
            message = f"run {request['variables']['name']} was previously created and deleted; try a new run id"
            return self.answer({"errors": [{"message": message}]}, 410)
        if self.path == "/graphql":
            return self.answer({"data": self.query(request["query"], request.get("variables") or {})})
        run = self.server.runs[self.path.split("/")[-2]]
        run["history"] += request.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
        run |= {key: request[key] for key in ("exitcode", "preempting") if key in request}
        return self.answer({})

    def query(self, text, given):
        runs = self.server.runs
        if "upsertBucket" in text:
            run = runs[given["name"]]
            run |= {key: value for key, value in given.items() if value}
            project = {"name": run["project"], "entity": {"name": "team"}}
            return {"upsertBucket": {"bucket": {"id": "1", "name": given["name"], "project": project}}}
        if "historyTail" in text and given["name"] in runs:
            history = runs[given["name"]]["history"]
            counts = {"historyLineCount": len(history), "eventsLineCount": 0, "logLineCount": 0}
            texts = {"historyTail": json.dumps(history[-1:]), "eventsTail": "[]", "config": "{}"}
            return {"model": {"bucket": {**counts, **texts, "summaryMetrics": "{}", "wandbConfig": '{"t": 1}'}}}
        if "query Run(" in text:
            return {"project": {"run": {"state": "finished"} if given["name"] in runs else None}}
        if "createRunFiles" in text:
            files = [{"name": name, "uploadUrl": f"{self.server.address}/{name}"} for name in given["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        if "createArtifact(" in text:
            return {"createArtifact": {"artifact": {"id": "1", "state": "COMMITTED"}}}
        if "query ArtifactType" in text:
            return {"project": None}
        if "upsertView" in text:
            self.server.views.append(given)
            return {"upsertView": {"view": {"id": "1", "name": given["name"]}}}
        return {"viewer": {"id": "1", "entity": "team", "flags": "{}"}} if "viewer" in text else {}

    def body(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(data) if self.headers.get("Content-Encoding") == "gzip" else data

    def answer(self, value, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *arguments):
        pass


def go_online(monkeypatch, port):
    monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setenv("WANDB_MODE", "online")


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.runs, server.files, server.views = defaultdict(lambda: {"history": []}), [], []
        server.deleted = set()
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        go_online(monkeypatch, server.server_port)
        yield server
        server.shutdown()


def leet(*arguments):
    return subprocess.check_output([sys.executable, "-m", "wandb", "leet", *arguments], text=True)


def offline_files(sweep):
    return sorted(sweep.folder.glob("wandb/offline-run-*/*.wandb"))


def read_back(file):
    records = defaultdict(list)
    for line in map(json.loads, leet("inspect", "--json", file).splitlines()):
        records[line["type"]].append(line[line["type"]])
    rows = [row["item"] for row in records["history"]]
    summary = json.loads(leet("summary", file))
    return {**summary, **records["run"][0], "config": summary["config"], "rows": rows, "kinds": set(records)}


def mirrors(sweep):
    found = [read_back(file) for file in offline_files(sweep)]
    by_name = {run["display_name"]: run for run in found}
    assert len(by_name) == len(found)
    return by_name


def has_all_previews(sweep):
    return len(list(sweep.folder.glob("wandb/*/files/media/images/preview/*"))) == 3 * len(STEPS)


def steps(rows):
    return [row["_step"] for row in rows]


@pytest.fixture(scope="module")
def untracked(tmp_path_factory, offline):
    """One meshed run, made with tracker=none where importing wandb would end the process."""
    out, trap = tmp_path_factory.mktemp("untracked"), tmp_path_factory.mktemp("trap")
    (trap / "wandb.py").write_text("import os; os._exit(9)")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(trap))
        call("run", *MESHED, f"out={out}")
    return out


@pytest.fixture
def finished(untracked, tmp_path):
    return only_sweep(shutil.copytree(untracked, tmp_path / "out"))


@pytest.fixture
def job(finished):
    """Its run has no result yet."""
    (run,) = finished.runs
    for name in ("result.json", "curves.csv", "mesh.ply"):
        (run.folder / name).unlink()
    job = Job.from_ticket(finished, read_ticket(run))
    job = replace(job, launch=replace(job.launch, tracker=WANDB))
    job.save("started")
    return job


def test_no_tracker_imports_no_wandb_and_writes_no_folder_for_it(untracked):
    assert only_sweep(untracked).runs[0].result().status == "done"
    assert not list(untracked.glob("*/wandb"))


def test_only_a_missing_wandb_fails_early(monkeypatch):
    follow.check_tracker(WANDB)
    monkeypatch.setitem(sys.modules, "wandb", None)
    follow.check_tracker(Tracker("none"))
    with pytest.raises(SurfelError, match="wandb is not installed"):
        follow.check_tracker(WANDB)


def test_a_sweep_with_one_crash_is_four_runs_in_one_group(tmp_path):
    launcher = start("run", *SHORT, "dist=ndc_sq,l1", "normal.weight=0.05,0.1", "tracker=wandb", f"out={tmp_path}")
    sweep = only_sweep(tmp_path)
    *others, victim = sweep.runs
    with locked(victim.stages["train"].lock):  # which keeps its worker from finishing first
        wait_for(lambda: len(offline_files(sweep)) == 4)
        os.kill(worker_of(victim), signal.SIGKILL)
    assert "W&B" not in finish(launcher, 1)

    found = mirrors(sweep)
    table = found.pop(f"{sweep.folder.name} table")
    assert found.keys() == {run.label for run in sweep.runs}
    assert {run["run_group"] for run in found.values()} == {sweep.folder.name} and "run_group" not in table
    assert found[victim.label]["state"] == "failed" and "SIGKILL" in found[victim.label]["summary"]["reason"]
    for run in others:
        mirror = found[run.label]
        assert mirror["state"] == "finished" and steps(mirror["rows"]) == STEPS
        assert mirror["summary"]["psnr_train"] == run.result().metrics["psnr_train"]
        assert all(
            {"train/loss", "preview/render.path", "preview/depth.path", "preview/normal.path"} < {*row}
            for row in mirror["rows"]
        )
        axes = {"dist": run.axes["dist"], "normal/weight": run.axes["normal.weight"], "seed": 0}
        axes["normal"] = {"0.05": "code", "0.1": "code at 0.1"}[run.axes["normal.weight"]]
        axes |= {"depth": "median", "ndc": "far100", "warmup": "none", "recipe": "code", "scene": "teapot"}
        assert mirror["config"].items() > axes.items()
        assert settings_from(mirror["config"]["settings"]) == run.settings
        assert mirror["kinds"] <= {"header", "run", "telemetry", "files", "history", "summary", "exit"}
        assert not {"host", "git"} & {*mirror}
    assert {file.name for file in sweep.folder.glob("wandb/offline-run-*/files/*")} == {"media"}
    (cells,) = sweep.folder.glob("wandb/*/files/media/table/*")
    assert [row[-1] for row in json.loads(cells.read_text())["data"]] == ["done", "done", "done", "failed"]


def test_a_recipe_is_logged_with_the_values_that_it_used(tmp_path):
    sweep = Placer(plan(["recipe=best", "data.downscale=8", "device=cpu", f"out={tmp_path}"])).sweep()
    sweep.save()
    sweep.runs[0].conclude("It was never started.")
    follow.finish_tracking(sweep, WANDB)
    config = mirrors(sweep)["run"]["config"]
    assert config.items() > {"recipe": "best", "warmup": "none", "normal": "strong_paper", "dist": "none"}.items()
    assert config["settings"]["normal"]["weight"] == 0.2 and config["settings"]["loss"]["multiview"]["weight"] > 0


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("recipe=paper", {"warmup": "none", "normal": "paper", "ndc": "far1000", "dist": "ndc_sq"}),
        ("recipe=3dgs", {"primitive": "gaussian", "normal": "none", "dist": "none"}),
        ("recipe=best warmup=code normal=code dist=l1", {"warmup": "code", "normal": "code", "dist": "l1"}),
        (
            "primitive=flat dist.weight=0 depth.kind=expected",
            {"primitive": "flat", "dist": "none", "depth": "expected"},
        ),
        ("warmup.dist=5 warmup.normal=7 normal.weight=0.3", {"warmup": "5/7", "normal": "code at 0.3"}),
    ],
)
def test_the_main_axes_are_named_by_their_values(words, expected):
    assert content.config(plan(words.split()).runs[0]).items() > expected.items()


def test_a_stopped_and_resumed_run_has_each_step_once(tmp_path):
    arguments = [*TINY, "train.iterations=2000", "tracker=wandb", f"out={tmp_path}"]
    launcher = start("run", *arguments)
    sweep = only_sweep(tmp_path)
    (run,) = sweep.runs
    wait_for(lambda: offline_files(sweep) and list(run.stages["train"].folder.glob("previews/normal-*")))
    os.killpg(launcher.pid, signal.SIGINT)
    finish(launcher, 128 + signal.SIGINT)
    assert not list(process.receipts(sweep).glob("*.json"))

    assert "Resuming at step" in call("run", *arguments)
    local = np.genfromtxt(run.folder / "curves.csv", delimiter=",", names=True)
    mirror = mirrors(sweep)["run"]
    assert steps(mirror["rows"]) == local["step"].tolist() == [*range(50, 2000, 50), 1999]
    assert [row["train/loss"] for row in mirror["rows"]] == local["loss"].tolist() and mirror["state"] == "finished"


def test_an_archive_has_the_curves_to_send(finished, tmp_path):
    (archived,) = archive(finished, tmp_path / "archive").runs
    assert dict(content.curves(archived)) == dict(content.curves(finished.runs[0])) != {}


def write_curves(run, last):
    rows = "".join(f"{step},{1 / step}\n" for step in range(10, last + 1, 10))
    write_text(run.stages["train"].folder / "curves.csv", f"step,loss\n{rows}")


def stop_at_130(job, monkeypatch):
    monkeypatch.setattr(process, "STOP_SECONDS", 120)  # however busy the machine is
    with pytest.raises(Stopped), follow.mirrored(job, job.runs[0]):
        write_curves(job.runs[0], 130)
        raise Stopped(signal.SIGTERM)


def resume_from_100(job):
    (run,) = job.runs
    write_curves(run, 100)
    with follow.mirrored(job, run):
        write_curves(run, 190)
        run.conclude()


def test_offline_a_resume_replaces_the_stopped_attempt(job, monkeypatch):
    stop_at_130(job, monkeypatch)
    stopped = mirrors(job.sweep)["run"]
    assert "preempting" in stopped["kinds"] and stopped["summary"]["status"] == "stopped"
    assert steps(stopped["rows"])[-1] == 130
    resume_from_100(job)
    resumed = mirrors(job.sweep)["run"]
    assert (resumed["run_id"], resumed["state"]) == (stopped["run_id"], "finished")
    assert steps(resumed["rows"]) == list(range(10, 201, 10)) and "mesh.path" in resumed["rows"][-1]


def descendants(pid):
    children = [int(word) for file in Path(f"/proc/{pid}/task").glob("*/children") for word in file.read_text().split()]
    return [*children, *(descendant for child in children for descendant in descendants(child))]


def test_a_preemption_that_signals_every_process_is_no_failure(job, monkeypatch):
    monkeypatch.setattr(process, "STOP_SECONDS", 120)
    others = set(descendants(os.getpid()))
    with pytest.raises(Stopped), follow.mirrored(job, job.runs[0]):
        wait_for(lambda: has_all_previews(job.sweep))
        for pid in set(descendants(os.getpid())) - others:
            os.kill(pid, signal.SIGTERM)
        raise Stopped(signal.SIGTERM)
    stopped = mirrors(job.sweep)["run"]
    assert "preempting" in stopped["kinds"] and steps(stopped["rows"]) == STEPS


def test_online_a_resume_skips_the_steps_that_the_server_has(job, server, monkeypatch):
    stop_at_130(job, monkeypatch)
    (remote,) = server.runs.values()
    assert remote["preempting"] and len(remote["history"]) == 13
    resume_from_100(job)
    assert steps(map(json.loads, remote["history"])) == list(range(10, 201, 10)) and remote["exitcode"] == 0
    _, table = server.runs.values()  # sent by the last job, with no call of finish_tracking
    assert (table["jobType"], len(table["history"]), table["exitcode"]) == ("table", 1, 0)


def test_steps_show_while_the_run_goes_on_and_a_killed_worker_fails_it(job):
    (run,) = job.runs
    worker = (
        "import sys; from surfel.harness.store.job import Job; from surfel.harness.tracking.follow import mirrored\n"
        "job = Job.from_arguments(sys.argv[1:])\n"
        "with mirrored(job, job.runs[0]): input()"
    )
    with subprocess.Popen([sys.executable, "-c", worker, job.command()[-1]], stdin=subprocess.PIPE) as working:
        wait_for(lambda: has_all_previews(job.sweep))
        working.kill()
    locks = list(process.receipts(job.sweep).glob("*.lock"))
    wait_for(lambda: len(list(process.receipts(job.sweep).glob("*.json"))) == 2 and not any(map(is_locked, locks)))
    assert mirrors(job.sweep)["run"]["state"] == "failed" and run.result() is None


def test_a_reused_run_is_mirrored_once_and_again_if_its_result_changes(finished):
    follow.finish_tracking(finished, WANDB)
    written = {file: file.read_bytes() for file in offline_files(finished)}
    follow.finish_tracking(finished, WANDB)
    assert len(written) == 2 and written == {file: file.read_bytes() for file in offline_files(finished)}
    finished.runs[0].conclude("It broke.")
    follow.finish_tracking(finished, WANDB)
    assert mirrors(finished)["run"]["summary"]["reason"] == "It broke."


def test_with_no_login_the_sweep_succeeds_with_one_warning(tmp_path, server, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    output = call("run", *SHORT, "tracker=wandb", f"out={tmp_path}")
    (warning,) = [line for line in output.splitlines() if "W&B" in line]
    assert "wandb login" in warning and "wandb login" in only_sweep(tmp_path).runs[0].log.read_text()


@pytest.mark.parametrize("fault", ["import os; os.kill(os.getpid(), 9)", "import signal; signal.pause()"])
def test_a_mirror_that_dies_or_hangs_holds_up_no_run(job, fault, tmp_path, monkeypatch, caplog):
    (tmp_path / "wandb.py").write_text(fault)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(process, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(process, "STOP_SECONDS", 0.5)
    (run,) = job.runs
    with pytest.raises(Stopped), follow.mirrored(job, run):
        raise Stopped(signal.SIGUSR2)
    with follow.mirrored(job, run):
        run.conclude()
    follow.finish_tracking(job.sweep, WANDB)
    assert "W&B mirror failed" in run.log.read_text() and len(caplog.records) == 1


def test_a_server_that_never_answers_is_given_up(finished, monkeypatch, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        go_online(monkeypatch, silent.getsockname()[1])
        monkeypatch.setattr(process, "PATIENCE_SECONDS", 3)
        follow.finish_tracking(finished, WANDB)
    assert "no progress" in caplog.text and not list(process.receipts(finished).glob("*.json"))


def test_a_later_upload_sends_everything_once(finished, request):
    follow.finish_tracking(finished, WANDB)
    assert "WANDB_MODE=online" in call("track", "upload", finished.folder, status=1)
    server = request.getfixturevalue("server")
    call("track", "upload", finished.folder, "--project", "paper")
    run, table = server.runs.values()
    assert (run["project"], run["groupName"], run["exitcode"]) == ("paper", finished.folder.name, 0)
    assert steps(map(json.loads, run["history"])) == [*STEPS, 200] and len(table["history"]) == 1
    assert [sum(name.endswith(kind) for name in server.files) for kind in (".jpg", ".glb", ".table.json")] == [12, 1, 1]

    sent = len(server.files)
    process.catch_up(finished, Tracker("wandb", "paper"), online_only=True)
    assert len(server.files) == sent and len(table["history"]) == 1
    (finished.runs[0].folder / "result.json").unlink()
    Job.from_ticket(finished, read_ticket(finished.runs[0])).save("stopped")
    assert "1 stopped" in call("track", "upload", finished.folder, status=1)


def test_a_deleted_run_is_uploaded_under_a_new_id_and_a_faulty_one_holds_up_no_other(tmp_path, server):
    config = plan([]).runs[0].config
    sweep = write_sweep(tmp_path / "sweep", [(row, "x", 0, 1.0, {"stages": row, "config": config}) for row in "abc"])
    (damaged := sweep.runs[0].folder / "mesh.ply").write_text("ply")

    def upload():
        process.catch_up(sweep, WANDB, online_only=True)
        return {run["displayName"]: name for name, run in server.runs.items()}

    with pytest.raises(SurfelError, match=r"1 not sent.*mesh\.ply"):
        upload()
    assert [run["exitcode"] for run in server.runs.values()] == [1, 0, 0, 0]
    damaged.unlink()

    first = {run["displayName"]: name for name, run in server.runs.items()}
    for name in (sweep.runs[1].label, "sweep table"):
        server.deleted.add(first[name])
        del server.runs[first[name]]
    second = upload()
    assert {name for name in first if first[name] != second[name]} == {sweep.runs[1].label, "sweep table"}
    assert [run["exitcode"] for run in server.runs.values()] == [0] * 4

    shutil.rmtree(process.receipts(sweep))
    assert upload() == second and len(server.runs) == 4


@pytest.mark.filterwarnings("ignore::DeprecationWarning:wandb_workspaces")
def test_the_dashboard_builds_with_no_network():
    from surfel.harness.tracking.dashboard import workspace

    spec = workspace(None, "team", "surfel")._to_model().spec.model_dump_json()
    assert all(key in spec for key in ("train/loss", "preview/normal", "chamfer by dist", "Table"))


def test_the_dashboard_of_a_sweep_is_saved_and_its_filter_passes_the_runs_and_the_table(finished, server):
    finished = Sweep.load(finished.folder.rename(finished.folder.with_name("score-dist=l1,a-1")))
    assert "/team/surfel?nw=" in call("track", "dashboard", finished.folder)
    (view,) = server.views
    assert "psnr_train by" in view["spec"] and "chamfer" not in view["spec"]
    (condition,) = json.loads(view["spec"])["section"]["runSets"][0]["filters"]["filters"]
    follow.finish_tracking(finished, WANDB)
    assert (condition["key"]["section"], condition["op"]) == ("config", "=")
    values = [json.loads(run["config"])[condition["key"]["name"]]["value"] for run in server.runs.values()]
    assert values == [condition["value"]] * 2


def test_a_large_mesh_is_coarsened_and_keeps_its_shape_and_colours(tmp_path):
    import open3d

    sphere = open3d.geometry.TriangleMesh.create_sphere(resolution=100)
    vertices = np.asarray(sphere.vertices)
    colors = np.where(vertices[:, 2:] > 0, [255, 0, 0], [0, 0, 255]).astype(np.uint8)
    mesh = Mesh(vertices + 1e7, np.asarray(sphere.triangles), colors)
    (tmp_path / "mesh.glb").write_bytes(preview_glb(mesh, max_faces=3000))
    read = open3d.io.read_triangle_mesh(str(tmp_path / "mesh.glb"))
    points = np.asarray(read.vertices)
    assert 1500 < len(read.triangles) <= 3000 and read.get_surface_area() == pytest.approx(4 * np.pi, rel=0.03)
    assert np.allclose(np.linalg.norm(points, axis=1), 1, atol=0.05)
    assert np.allclose(np.asarray(read.vertex_colors)[points[:, 2] > 0.2], [1, 0, 0])
