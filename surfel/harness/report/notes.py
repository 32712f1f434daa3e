"""What a table says about its figures. A paper's caption gets the short form, which names no row."""

from collections.abc import Collection, Iterator

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.grid import Grid, label
from surfel.harness.report.published import RELEASE, RELEASE_COMMIT, Quotation, departures
from surfel.harness.report.table import on_times, scene_of
from surfel.harness.store.metrics import LARGER_BY

MAX_SCENES = 6  # that a caption names


def on_means(analysis: Analysis) -> Iterator[str]:
    yield f"Mean ± SD over seeds, of the mean over {', '.join(analysis.scenes)}."
    if analysis.files:
        yield f"Rows that score a given file for each scene have no seeds, and so no SD: {'; '.join(analysis.files)}."
    for name, metric in analysis.metrics.items():
        if not analysis.has_mean(name):
            yield f"{metric.heading} has no mean over scenes, since their units differ."
    yield from _partial_means(analysis, analysis.metrics)
    if analysis.done and (absent := [name for name in analysis.layout.metrics if name not in analysis.metrics]):
        yield f"No run has {' or '.join(absent)}."
    yield from _protocols(analysis)
    if older := sum(bool(result.provenance.get("older_code")) for result in analysis.done.values()):
        yield f"{older} of the runs reuse results of older code."
    if {"train_seconds", "train_minutes"} & {*analysis.metrics}:
        yield from on_times(analysis.done.values())
    if keys := departures(analysis.layout, list(analysis.results)):
        yield f"No published figure is shown, since these differ from the paper's protocol: {', '.join(keys)}."
    if twins := [f"{row} is {twin}" for row, twin in analysis.twins.items() if row != twin]:
        yield f"Rows that compute the same share their runs, and count once: {'; '.join(twins)}."


def on_baselines(analysis: Analysis) -> Iterator[str]:
    if len(analysis.rows) > 1:
        rows = dict.fromkeys(analysis.baselines.values())
        yield f"The {'baseline is' if len(rows) == 1 else 'baselines are'} {'; '.join(rows)}."


def on_verdicts(analysis: Analysis) -> Iterator[str]:
    yield (
        f"The difference is in {analysis.metrics[analysis.primary].heading} from {analysis.baseline_name}, paired "
        f"by scene and by seed where the seeds match. {_method(analysis)}"
    )
    yield from _lone_runs(analysis)
    if any("discards" in verdict for verdict in analysis.verdicts.values()):
        yield f"A lower error wins nothing if, on some scene, it discards over {LARGER_BY:.0%} more of the distances."


def on_effects(analysis: Analysis, grid: Grid) -> Iterator[str]:
    yield what_effects_are(analysis, grid)
    yield _method(analysis)
    if any(found.verdict == "no effect" for found in analysis.terms.values()):
        yield "There is no effect where the rows on its two sides compute the same."


def what_effects_are(analysis: Analysis, grid: Grid) -> str:
    return (
        f"A main effect is the change in {analysis.metrics[analysis.primary].heading} when one axis leaves its level "
        f"in {label(grid.reference)}, in the mean over the other axes. A × B is how much the effect of A grows with B."
    )


def on_quotations(quoted: list[Quotation], short: bool = False) -> Iterator[str]:
    if sources := " and ".join(dict.fromkeys(quotation.source for quotation in quoted)):
        commit = f", at commit {RELEASE_COMMIT}" * (RELEASE in sources and not short)
        yield f"Quoted rows were not measured here. They are from {sources.replace(RELEASE, RELEASE + commit)}."
    yield from (f"{quotation.name}: {quotation.note}" for quotation in quoted if quotation.note)


def caption(analysis: Analysis, metrics: Collection[str]) -> Iterator[str]:
    """For a table of these metrics."""
    scenes = analysis.scenes
    counts = {analysis.seed_count(row) for row in analysis.rows if row not in analysis.files} or {1}
    over = f"Means of {' to '.join(map(str, sorted({min(counts), max(counts)})))} seeds"
    over = "One run each" if counts == {1} else over
    yield f"{over}, on {', '.join(scenes) if len(scenes) <= MAX_SCENES else f'{len(scenes)} scenes'}."
    if analysis.files and counts != {1}:
        yield "A given file has no seeds."
    yield from _partial_means(analysis, metrics)
    if {"train_seconds", "train_minutes"} & {*metrics}:
        yield from on_times(analysis.done.values())
    if {"f1", "precision", "recall"} & {*metrics}:
        yield from _thresholds(analysis)


def caption_on_differences(analysis: Analysis) -> Iterator[str]:
    yield f"Δ is the difference in {analysis.metrics[analysis.primary].heading} from the baseline."
    yield _short_method(analysis)
    yield from _lone_runs(analysis)


def caption_on_effects(analysis: Analysis, grid: Grid) -> Iterator[str]:
    yield from caption(analysis, [analysis.primary])
    yield what_effects_are(analysis, grid)
    yield _short_method(analysis)


def counted(analysis: Analysis) -> str:
    """What more of would resolve a difference."""
    return "seeds" if analysis.scope == "these scenes" else "scenes"


def _method(analysis: Analysis) -> str:
    unit = counted(analysis)
    about = "not about scenes in general" if unit == "seeds" else "of which these are taken as a random sample"
    among = ["the grid's rows and its effects"] * bool(analysis.terms)
    among += [f"{analysis.layout.left_out} with rows that are not shown"] * bool(analysis.layout.left_out)
    counting = f", counting {', and '.join(among)}" if among else ""
    return (
        f"The verdicts are about {analysis.scope}, {about}. They are corrected for {_comparisons(analysis)}{counting} "
        f"(Holm, 5 %); each interval is for its line alone. The last column estimates how many {unit} would resolve a "
        "true difference of the size seen, 4 times in 5."
    )


def _short_method(analysis: Analysis) -> str:
    corrected = f"t-tests at 5%, with Holm's correction for {_comparisons(analysis)}"
    return f"Brackets give 95% intervals. Verdicts are about {analysis.scope} ({corrected})."


def _comparisons(analysis: Analysis) -> str:
    return f"{analysis.comparisons} comparison{'s' * (analysis.comparisons != 1)}"


def _lone_runs(analysis: Analysis) -> Iterator[str]:
    if any(effect.lone and effect.pairs > 1 for effect in analysis.effects.values()):
        if len(analysis.scenes_with[analysis.primary]) > 1:
            yield "A file is one run of its method, so a test with it counts each scene once."
        else:
            yield "A file or a single run is taken to vary between seeds as much as the row that it is compared with."


def _partial_means(analysis: Analysis, metrics: Collection[str]) -> Iterator[str]:
    for name in metrics:
        if analysis.has_mean(name) and (scenes := analysis.scenes_with[name]) != analysis.scenes:
            yield f"{analysis.metrics[name].heading} is over {', '.join(scenes)} alone."


def _protocols(analysis: Analysis) -> Iterator[str]:
    if protocols := {(result.scoring, scene_of(run)): None for run, result in analysis.done.items()}:
        used = {protocol: ", ".join(x for own, x in protocols if own == protocol) for protocol, _ in protocols}
        yield f"Protocol: {'; '.join(protocol + f' ({x})' * (len(used) > 1) for protocol, x in used.items())}."


def _thresholds(analysis: Analysis) -> Iterator[str]:
    found = {f"{x.threshold:g} {x.unit or 'scene units'}" for x in analysis.done.values() if x.threshold}
    if found:
        yield f"F1's distance is {found.pop()}." if len(found) == 1 else "Each scene has its own distance for F1."
