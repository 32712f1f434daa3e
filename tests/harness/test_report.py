"""Tables from result files alone."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from surfel import configure
from surfel.config.folders import OUR_FOLDERS, REPORTS, SWEEPS, yaml_names
from surfel.errors import SurfelError
from surfel.harness.plan.compose import plan
from surfel.harness.plan.sweep_file import rows_of
from surfel.harness.report.archive import archive
from surfel.harness.report.build import save_report
from surfel.harness.report.published import quotations
from surfel.harness.report.summary import by_scene, changes, summary, unfinished
from surfel.harness.store.layout import Layout
from surfel.harness.store.metrics import METRICS
from surfel.harness.store.sweep import Sweep
from surfel.pipeline import open_benchmark
from tests.harness.commands import call
from tests.harness.sweeps import MEASURED, analyse, texts, write_sweep

DTU = [f"scan{number}" for number in (24, 37, 40, 55, 63, 65, 69, 83, 97, 105, 106, 110, 114, 118, 122)]


def records(folder):
    save_report(Sweep.load(folder), page=False)
    return list(csv.DictReader((folder / "report.csv").read_text().splitlines()))


def test_unpaired_seeds_give_mean_sd_and_n_and_no_winner(tmp_path):
    values = {"a": {0: 0.78, 1: 0.80, 2: 0.82}, "b": {3: 0.77, 4: 0.79, 5: 0.81}}
    analysis = analyse(
        tmp_path, [(row, "scan24", seed, value) for row in values for seed, value in values[row].items()]
    )
    found = texts(summary(analysis))
    assert found["a"][:2] == ["0.800 ± 0.020", "3"] and found["b"][:2] == ["0.790 ± 0.020", "3"]
    assert found["b"][2].startswith("-0.010 [") and found["b"][3] == "not resolved" and int(found["b"][4]) > 30


def test_verdicts_follow_the_metric_s_direction_and_say_what_they_are_about(tmp_path):
    shifts = {"base": 0, "lower": -0.1, "higher": 0.1}
    lines = [
        (row, scene, seed, 1 + place + shift * (1 + 0.01 * seed + 0.02 * place))
        for row, shift in shifts.items()
        for place, scene in enumerate(DTU[:3])
        for seed in range(3)
    ]
    analysis = analyse(tmp_path, lines)
    assert [analysis.verdicts[row] for row in shifts] == ["baseline", "better", "worse"]
    assert "about these scenes" in " ".join(summary(analysis).notes)
    assert "verdicts are about scenes in general" in " ".join(
        save_report(Sweep.load(tmp_path), False, True).summary.notes
    )


@pytest.mark.parametrize("absent", [None, "It ran out of memory."])
def test_14_of_15_scans_give_no_mean_and_no_verdict(tmp_path, absent):
    lines = [(row, scene, 0, absent if (row, scene) == ("b", "scan97") else 1.0) for row in "ab" for scene in DTU]
    analysis = analyse(tmp_path, lines)
    means, scenes = texts(summary(analysis)), texts(next(by_scene(analysis)))
    assert (means["a"][0], means["b"][0], means["b"][3]) == ("1.000", "- †", "incomplete")
    assert scenes["b"].count("1.000") == 14 and scenes["b"][-1] == "- †"
    assert texts(unfinished(analysis))["b"] == ["scan97", "0", "failed" if absent else "missing", absent or ""]
    assert analyse(tmp_path, lines, Layout(baseline="b")).verdicts["a"] == "baseline incomplete"


def test_a_missing_seed_marks_the_mean(tmp_path):
    lines = [
        ("a", scene, seed, None if (scene, seed) == ("scan37", 1) else 1.0 + seed)
        for scene in DTU[:2]
        for seed in range(3)
    ]
    assert texts(summary(analyse(tmp_path, lines)))["a"] == ["2.000 ± 1.414 †", "2"]


def code(train="a", **parts):
    return {"provenance": {"stages": {"train": {"code": train, "parts": parts}}}}


@pytest.mark.parametrize("change", [{"protocol": "tnt/release"}, {"threshold": 2}, code("b"), code(mine="2")])
def test_another_protocol_or_code_never_shares_a_column_unmarked(tmp_path, change):
    lines = [(row, "scan24", n, 1.0 + n, change if row == "c" else code(mine="1")) for row in "abc" for n in range(2)]
    table = summary(analyse(tmp_path, lines))
    assert ["‡" in cells[0] for cells in texts(table).values()] == [False, False, True]
    assert texts(table)["c"][3] == "mixed versions" and any(note.startswith("‡") for note in table.notes)


def test_rows_that_use_different_parts_are_not_mixed(tmp_path):
    used = {"a": code(), "b": code(mine="1"), "c": code(yours="2"), "d": code(mine="1", yours="2")}
    analysis = analyse(tmp_path, [(row, "scan24", seed, 1.0, used[row]) for row in used for seed in range(2)])
    assert list(analysis.verdicts.values()) == ["baseline", *["not resolved"] * 3]


def test_published_figures_stand_beside_ours_only_for_the_same_data_and_protocol(tmp_path):
    def quoted(scenes, *overrides):
        layout = plan(["sweep=table1", "data.root=/dtu", "seed=0", "data.scene=scan24", *overrides]).layout
        analysis = analyse(tmp_path, [("2DGS-30k", scene, 0, 1.0) for scene in scenes], layout)
        found = {
            name: cells for table in by_scene(analysis) for name, cells in texts(table).items() if "quoted" in name
        }
        return found, " ".join(summary(analysis).notes)

    everything, notes = quoted(DTU, "cluster=slurm")
    assert list(everything)[:2] == ["paper: 2DGS-30k (quoted)", "release (quoted)"] and "arXiv 2403.17888v3" in notes
    assert [everything[name][-1] for name in list(everything)[:2]] == ["0.80", "0.74"]
    assert quoted(["scan24", "scan901"])[0]["paper: 2DGS-30k (quoted)"] == ["0.48", "", ""]
    assert quoted(["scan901"])[0] == quoted(DTU, "data=demo")[0] == {}
    nothing, notes = quoted(DTU, "data.downscale=4")
    assert nothing == {} and "data.downscale" in notes


@pytest.mark.parametrize(
    "name", [name for name in yaml_names(SWEEPS) if name.startswith(("table", "paper")) and name != "table8"]
)
def test_each_published_row_that_a_sweep_names_exists(name):
    rows, layout = rows_of(name, {}, OUR_FOLDERS)
    (data,) = {f"data={axes['data'][0]}" for axes in rows.values()}
    found = quotations(layout, open_benchmark(configure(data, "data.root=/data", "data.scene=all")).scenes())
    assert {quotation.after for quotation in found} >= {*layout.published_rows, layout.release_row} - {None} != set()
    assert all(any(metric == METRICS[layout.metrics[0]].published_as for _, metric in each.values) for each in found)


NAMES = ["50%_<b>&", "=1+1", r"[x] \input{y} $z$ ^~# é|", "*a*"]


def test_names_stay_text_in_markdown_and_csv(tmp_path):
    lines = records(write_sweep(tmp_path, [(name, "@scene", 0, 1.0) for name in NAMES]).folder)
    markdown = (tmp_path / "report.md").read_text()
    assert r"50%\_\<b\>\&" in markdown and r"\*a\*" in markdown and r"é\|" in markdown
    assert [line["row"] for line in lines[::2]] == [NAMES[0], "'=1+1", *NAMES[2:]] and lines[0]["scene"] == "'@scene"


def test_the_committed_tables_are_rebuilt_byte_for_byte(tmp_path):
    committed = [
        file for name in ("report.md", "report.csv", "report.tex", ".report.*") for file in REPORTS.glob(f"*/{name}")
    ]
    committed = [file for file in committed if file.suffix != ".old"]
    shutil.copytree(REPORTS, tmp_path / "reports", ignore=shutil.ignore_patterns("*report.*", "figures", "tables"))
    call("report", "--no-page", cwd=tmp_path)
    assert len(committed) == 4 * len(list(REPORTS.glob("*/archive.json"))) > 0
    for file in committed:
        assert (tmp_path / file.relative_to(REPORTS.parent)).read_bytes() == file.read_bytes(), file


def test_table_5_is_quoted_only_beside_runs_of_15k_steps(tmp_path):
    runs, _, layout = plan(["sweep=table5", "data.root=/dtu", "seed=0", "data.scene=scan24"])
    assert {run.settings.train.iterations for run in runs} == {15_000}
    for steps, quoted in [(15_000, True), (30_000, False)]:
        lines = [("E. full model", scene, 0, 1.0, {"config": {"train": {"iterations": steps}}}) for scene in DTU]
        table = summary(analyse(tmp_path, lines, layout))
        assert ("paper: E. Full Model (quoted)" in texts(table)) == quoted != ("schedule" in " ".join(table.notes))


def test_a_quoted_row_of_another_protocol_carries_its_note(tmp_path):
    layout = plan(["sweep=table6", "data.root=/dtu", "seed=0", "data.scene=scan24"]).layout
    rows = [row for row in layout.published_rows if row.startswith(("2DGS, TSDF of median", "3DGS, Poisson"))]
    table = summary(analyse(tmp_path, [(row, scene, 0, 1.0) for row in rows for scene in DTU], layout))
    assert texts(table)["paper: 3DGS + SPSR (center) (quoted)"][0] == "1.65"
    assert any(
        note.startswith("paper: 3DGS + SPSR (center): ") and "regularised normals" in note for note in table.notes
    )


NOISE = [-0.01, 0, 0.01]


@pytest.mark.parametrize("baseline", ["base", None])
def test_with_a_swept_key_each_row_meets_the_baseline_of_its_own_value(tmp_path, baseline):
    values = {("base", "x"): 1, ("base", "y"): 5, ("new", "x"): 1.5, ("new", "y"): 4.5}
    lines = [
        ({"row": row, "depth": depth}, "scan24", seed, value + noise * (row == "new"))
        for (row, depth), value in list(values.items())[:: -1 if baseline else 1]
        for seed, noise in enumerate(NOISE)
    ]
    analysis = analyse(tmp_path, lines, Layout(baseline=baseline))
    assert analysis.verdicts == {
        "base depth=x": "baseline", "base depth=y": "baseline", "new depth=x": "worse", "new depth=y": "better",
    }  # fmt: skip
    assert analysis.effects["new depth=y"].difference == pytest.approx(-0.5)
    assert "for 5 comparisons" in " ".join(summary(analysis).notes)
    assert save_report(Sweep.load(tmp_path), page=False).changes.rows()[0][:2] in (
        ["new depth=x", "base depth=x"], ["new depth=y", "base depth=y"],
    )  # fmt: skip


def test_a_file_of_one_row_with_a_swept_key_is_a_grid_and_an_unknown_baseline_is_named(tmp_path):
    lines = [({"row": "base", "depth": depth}, "scan24", 0, 1.0) for depth in "xy"]
    assert set(analyse(tmp_path, lines, Layout(baseline="base")).baselines.values()) == {"base depth=x"}
    with pytest.raises(SurfelError, match="baseline gone is not a row"):
        analyse(tmp_path, lines, Layout(baseline="gone"))


def gaps_with(p_value):
    """Three differences whose paired t-test has this p-value."""
    gaps = np.array(NOISE) - stats.t.isf(p_value / 2, 2) * 0.01 / 3**0.5
    assert stats.ttest_1samp(gaps, 0).pvalue == pytest.approx(p_value)
    return gaps


@pytest.mark.parametrize(("p_value", "verdict"), [(0.015, "better"), (0.02, "not resolved")])
def test_the_correction_spans_all_the_baselines_and_the_grid_s_effects(tmp_path, p_value, verdict):
    """Of the five comparisons, the effect of k and the interaction have no noise, so Holm's method leaves three."""
    gaps = {("base", "x"): [0] * 3, ("base", "y"): [0] * 3, ("new", "x"): gaps_with(p_value), ("new", "y"): NOISE}
    lines = [({"row": r, "k": k}, "scan24", n, 1 + gap) for (r, k), own in gaps.items() for n, gap in enumerate(own)]
    assert analyse(tmp_path, lines).verdicts["new k=x"] == verdict


def test_rows_that_compute_the_same_are_named_and_count_once(tmp_path):
    """With one comparison, p = 0.04 is resolved. With two or three it would not be."""
    work = {"again": "base", "base": "base", "new": "new", "copy": "new"}
    lines = [
        (row, "scan24", seed, 1 + gap * (own == "new"), {"stages": f"{own}{seed}"})
        for row, own in work.items()
        for seed, gap in enumerate(gaps_with(0.04))
    ]
    analysis = analyse(tmp_path, lines, Layout(baseline="base"))
    assert list(analysis.verdicts.values()) == ["same as baseline", "baseline", "better", "better"]
    assert "again is base; copy is new" in " ".join(summary(analysis).notes) and "again" not in analysis.effects
    assert {line["row"]: line["same_as"] for line in records(tmp_path) if line["same_as"]} == {
        "again": "base",
        "copy": "new",
    }


def dtu(chamfer, accuracy=0.0, completion=0.0):
    return {"chamfer": chamfer, "accuracy": chamfer, "accuracy_discarded": accuracy, "completion_discarded": completion}


@pytest.mark.parametrize(
    ("metric", "shift", "ours", "theirs", "verdict"),
    [
        ("chamfer", -1, 0.72, 0, "discards more"),
        ("chamfer", -1, 0.015, 0, "discards more"),
        ("chamfer", -1, 0.014, 0.013, "better"),
        ("chamfer", -1, 0.3, 0.3, "better"),
        ("chamfer", -1, 0, 0.3, "better"),
        ("chamfer", 1, 0.3, 0, "worse"),
        ("chamfer", 1, 0, 0.3, "baseline discards more"),
        ("accuracy", -1, 0.72, 0, "better"),
    ],
)
def test_discarding_more_on_one_scene_wins_nothing(tmp_path, metric, shift, ours, theirs, verdict):
    lines = [
        (row, scene, seed, dtu(5 + offset * (1 + noise), completion=share * (scene == "scan97")))
        for row, offset, share in [("base", 0, theirs), ("new", shift, ours)]
        for scene in DTU
        for seed, noise in enumerate(NOISE)
    ]
    analysis = analyse(tmp_path, lines, Layout(metrics=[metric]))
    assert analysis.verdicts["new"] == verdict
    assert ("Completion discarded" in summary(analysis).header) == (metric == "chamfer" and ours != 0.014)


def test_a_large_discarded_share_is_shown_and_marked_in_every_table(tmp_path):
    sweep = write_sweep(
        tmp_path, [("whole", x, 0, dtu(5, 0, 0.013)) for x in "xy"] + [("top", x, 0, dtu(4, 0, 0.72)) for x in "xy"]
    )
    report = save_report(sweep)
    assert [texts(report.summary)[row][:2] for row in ("whole", "top")] == [["5.000", "1.3%"], ["4.000 §", "72.0%"]]
    for name in ("table.md", "report.md", "report.html"):
        assert all(text in (tmp_path / name).read_text() for text in ("4.000 §", "72.0%", "§ In a run"))
    assert (tmp_path / "report.md").read_text().count("4.000 §") == 4
    assert r"4.000\rlap{$^{\mathsection}$}" in (tmp_path / "report.tex").read_text()
    last = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))[-1]
    assert (last["chamfer"], last["completion_discarded"], last["note"]) == ("4.0", "0.72", "§ discards")
    assert {line["row"] for line in records(tmp_path) if line["discards"] == "True"} == {"top"}
    assert (
        analyse(tmp_path, [("a", "x", 0, dtu(1))], Layout(metrics=["accuracy_discarded"])).primary
        == "accuracy_discarded"
    )


@pytest.mark.parametrize("listed", [[], ["chamfer"], ["chamfer", "f1"]])
@pytest.mark.parametrize("other", [MEASURED | {"threshold": 25}, {}])
def test_lengths_in_a_scene_s_own_units_are_never_averaged(tmp_path, listed, other):
    lines = [
        line
        for row in "ab"
        for line in [
            (row, "small", 0, {"f1": 0.5, "chamfer": 0.0012, "psnr_train": 20}, MEASURED),
            (row, "large", 0, {"f1": 0.7, "chamfer": 30, "psnr_train": 30}, other),
            (row, "bare", 0, {"psnr_train": 40}, {"protocol": None, "threshold": None}),
        ]
    ]
    analysis = analyse(tmp_path, lines, Layout(metrics=listed, groups={"both": ["small", "large"]}))
    table, scenes = summary(analysis), {table.title: table for table in by_scene(analysis)}
    assert analysis.primary == "f1" and not any("Chamfer" in heading for heading in table.header)
    assert texts(table)["b"][0] == "0.600" and analysis.verdicts["b"] == "not resolved"
    assert "F1 is over small, large alone." in table.notes and "within 0.005 scene units (small)" in " ".join(
        table.notes
    )
    assert texts(scenes["Chamfer (scene's units) by scene"])["a"] == ["0.001200", "30.00"]
    assert {line["scene"] for line in records(tmp_path) if line["metric"] == "chamfer"} == {"small", "large"}
    assert "(mm)" not in (tmp_path / "report.md").read_text()


def test_one_measured_scene_has_its_lengths_in_the_summary_after_f1(tmp_path):
    table = summary(analyse(tmp_path, [("a", "x", 0, {"chamfer": 0.0012, "f1": 0.5}, MEASURED)]))
    assert table.header[1:3] == ["F1", "Chamfer (scene's units)"] and texts(table)["a"][:2] == ["0.500", "0.001200"]


def test_users_metrics_join_every_table_and_those_with_a_direction_get_verdicts(tmp_path):
    def lines(**fields):
        return [
            (row, scene, seed, {"<b>|n": 12, "tiny": 2e-6, "iou": gain * (1 + noise), "psnr_train": 30}, fields)
            for row, gain in [("base", 0.25), ("new", 0.5)]
            for scene in "xy"
            for seed, noise in enumerate(NOISE)
        ]

    scorer = analyse(tmp_path, lines(protocol="mine", better={"iou": "higher", "tiny": "lower"}))
    assert (scorer.primary, scorer.verdicts["new"]) == ("iou", "better")
    assert texts(summary(scorer))["new"][:4] == ["0.5000 ± 0.0050", "30.00 ± 0.00", "12 ± 0", "2e-06 ± 0"]
    assert {"<b>|n by scene", "tiny by scene"} < {table.title for table in by_scene(scorer)}
    save_report(Sweep.load(tmp_path))
    for name, text in [("table.md", r"\<b\>\|n"), ("report.md", r"\<b\>\|n"), ("report.html", "&lt;b&gt;|n")]:
        assert text in (tmp_path / name).read_text() and "<b>" not in (tmp_path / name).read_text()

    part = lines(protocol=None, better={"iou": "lower"})
    assert analyse(tmp_path, part).primary == "psnr_train"
    listed = analyse(tmp_path, part, Layout(metrics=["tiny", "iuo", "iou"]))
    assert (listed.primary, listed.verdicts["new"]) == ("iou", "worse") and "No run has iuo." in summary(listed).notes


@pytest.mark.parametrize(("exposure", "primary"), [("gains", "psnr_gains_test"), ("none", "psnr_test")])
def test_where_a_row_trains_with_gains_the_verdict_allows_for_exposure(tmp_path, exposure, primary):
    figures, configs = {"psnr_test": 20, "psnr_gains_test": 21}, {"a": {}, "b": {"train": {"exposure": exposure}}}
    lines = [(row, "x", 0, figures, {"protocol": None, "config": config}) for row, config in configs.items()]
    assert analyse(tmp_path, lines).primary == primary


def test_the_report_shows_all_that_a_row_changes(tmp_path):
    view = {"multiview": {"weight": 0.8, "priors": {}, "options": {"noise": 1.0}}}
    configs = {
        "base": {"loss": view},
        "swapped": {"loss": {"mine": {"weight": 1, "after": 0, "options": {}}}},
        "tuned": {"loss": {"multiview": view["multiview"] | {"options": {"noise": 2.5}}}},
        "renamed": {"loss": view, "recipe": "other"},
        "many": {"loss": view, "a": dict.fromkeys("vwxyz", 1), "b": 1},
    }
    lines = [(row, scene, n, 1.0, {"config": configs[row]}) for n, row in enumerate(configs) for scene in "xy"]
    assert {row: cells[1] for row, cells in texts(changes(analyse(tmp_path, lines))).items()} == {
        "swapped": "loss.multiview removed; loss.mine added",
        "tuned": "loss.multiview.noise 1 → 2.5",
        "renamed": "no setting",
        "many": "a.v null → 1; a.w null → 1; a.x null → 1; a.y null → 1; and 2 more, in a, b",
    }


DAMAGES = [
    {"metrics": [1]}, {"metrics": {"chamfer": "x"}}, {"metrics": {"chamfer": None}}, {"metrics": {"chamfer": np.nan}},
    {"status": "fine"}, {"axes": 3}, {"config": []}, {"config": {"data": 3}}, {"config": {"seed": [1]}},
    {"surfels": "x"},
    {"provenance": {"stages": {"train": 3}}}, {"provenance": {"older_code": 3}}, {"seconds": None}, {"format": 2},
    b'{"format": 1}', b'{"format": 1, "sta', b"[]", b"null", b"", b"\xff\0",
]  # fmt: skip


@pytest.mark.parametrize("manifest", [True, False])
@pytest.mark.parametrize("damage", DAMAGES, ids=str)
def test_a_damaged_result_marks_its_run_and_the_report_goes_on(tmp_path, damage, manifest):
    sweep = write_sweep(tmp_path, [(row, scene, 0, 1.0) for row in "abc" for scene in "xy"])
    file = sweep.runs[-1].folder / "result.json"
    file.write_bytes(
        damage if isinstance(damage, bytes) else json.dumps(json.loads(file.read_text()) | damage).encode()
    )
    if not manifest:
        (tmp_path / "sweep.json").unlink()
    report = save_report(Sweep.load(tmp_path), page=False)
    assert [cells[3] for cells in texts(report.summary).values()] == ["baseline", "not resolved", "incomplete"]
    ((*_, status, reason),) = report.unfinished.rows()
    assert status == "failed" and str(file) in reason and report.runs.rows()[-1][-1] == "failed"


def test_a_copied_run_that_is_damaged_still_gives_a_page(tmp_path):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/result.json").write_text("{")
    assert "copy/result.json is damaged" in save_report(Sweep.load(tmp_path)).page.read_text()


def test_an_archive_gives_the_same_figures_and_names_no_path(tmp_path):
    def line(init, value):
        config = {
            "init": init, "plugins": "/secret/parts",
            "loss": {"mine": {"options": {"net": "/secret/my secret/w.pt", "all": ["~/secret/a.npy"]}}},
        }  # fmt: skip
        overrides = ["init=secret/m.ply", "+loss.mine.net=/secret/my secret/w.pt", "loss.mine.all=[~/secret/a.npy]"]
        provenance = {"overrides": overrides, "stages": {"score": {"code": "a", "file": "/secret/mesh.ply"}}}
        return {"init": init}, "x", 0, value, {"config": config, "provenance": provenance, "stages": str(value)[:3]}

    lines = [line("/secret/a/m.ply", 1.0), line("/secret/b/m.ply", 2.0), line("/secret/torn.ply", 3.0)]
    lines.append(line("/secret/c.ply", "Cannot read /secret/x.png: No such file: '/secret/a secret/y'."))
    sweep = write_sweep(tmp_path / "secret/sweep", lines, Layout(title="From /secret/a/m.ply"))
    (sweep.runs[2].folder / "result.json").write_text("{")
    renamed = [replace(run, folder=run.folder.rename(f"{run.folder}_secret")) for run in sweep.runs]
    replace(sweep, runs=renamed).save()
    call("report", sweep.folder, "--archive", tmp_path / "kept")
    for file in (tmp_path / "kept").rglob("*"):
        assert "secret" not in file.name and (file.is_dir() or b"secret" not in file.read_bytes()), file
    assert [x["mean"] for x in records(tmp_path / "kept")] == [x["mean"] for x in records(sweep.folder)]
    assert Sweep.load(tmp_path / "kept").runs[0].config["loss"]["mine"]["options"] == {"net": "w.pt", "all": ["a.npy"]}
    with pytest.raises(SurfelError, match="exists"):
        archive(sweep, tmp_path / "kept")
