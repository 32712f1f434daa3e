"""How generated scenes are kept. A stub stands in for the generator."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from surfel import SurfelError, demo
from surfel.data.demo import ensure_scene


@pytest.fixture
def generator(monkeypatch):
    """Makes the generator write one file, and then call the function given."""

    def install(then=lambda: None, content="scene"):
        def generate(folder, name):
            (folder / "file").write_text(content)
            then()

        monkeypatch.setattr("surfel.demo.generate.generate", generate)

    install()
    return install


def test_a_scene_is_generated_once(tmp_path, generator):
    folder = ensure_scene(tmp_path / "new/root", "chair")
    generator(content="again")
    assert ensure_scene(tmp_path / "new/root", "chair") == folder == tmp_path / "new/root/chair"
    assert (folder / "file").read_text() == "scene"


def test_an_interrupted_generation_leaves_no_scene(tmp_path, generator):
    def interrupt():
        assert not (tmp_path / "chair").exists()
        raise KeyboardInterrupt

    generator(interrupt)
    with pytest.raises(KeyboardInterrupt):
        ensure_scene(tmp_path, "chair")
    assert [path.name for path in tmp_path.iterdir()] == [".chair.lock"]


def test_of_two_jobs_at_once_one_generates(tmp_path, generator):
    calls = []
    generator(lambda: calls.append(time.sleep(0.1)))
    with ThreadPoolExecutor(2) as pool:
        folders = list(pool.map(ensure_scene, [tmp_path] * 2, ["chair"] * 2))
    assert len(calls) == 1 and [(folder / "file").read_text() for folder in folders] == ["scene"] * 2


def test_an_outdated_scene_is_refused(tmp_path, generator, monkeypatch):
    ensure_scene(tmp_path, "chair")
    monkeypatch.setattr(demo, "VERSION", demo.VERSION + 1)
    with pytest.raises(SurfelError, match="chair comes from another version"):
        ensure_scene(tmp_path, "chair")


def test_a_folder_of_the_users_is_left_alone(tmp_path):
    (tmp_path / "chair").mkdir()
    (tmp_path / "chair/mine").touch()
    with pytest.raises(SurfelError, match="not a built-in scene"):
        ensure_scene(tmp_path, "chair")
    assert (tmp_path / "chair/mine").exists()


def test_an_unknown_name_lists_the_scenes(tmp_path):
    with pytest.raises(SurfelError, match=f"'teapto'.*{', '.join(demo.SCENES)}"):
        ensure_scene(tmp_path, "teapto")


def test_a_root_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SurfelError, match=r"Cannot write .*file/chair"):
        ensure_scene(tmp_path / "file", "chair")
