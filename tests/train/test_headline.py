"""`recipe=best` against `recipe=code`, on a built-in scene."""

import surfel

# A third of the size and half of the steps keep it to a minute.
SMALL = ["data.scene=mortar", "data.downscale=3", "train.iterations=1500", "mesh.voxel=0.016", "device=cpu"]


def chamfer(recipe):
    settings = surfel.configure(f"recipe={recipe}", *SMALL)
    scene = surfel.load_scene(settings)
    mesh = surfel.extract_mesh(surfel.train_model(scene, settings), scene, settings)
    return surfel.score_mesh(mesh, settings)["chamfer"]


def test_best_has_much_less_error_than_code():
    best, code = chamfer("best"), chamfer("code")
    print(best, code)
    assert best < 0.7 * code
