"""The manual against the product: its reference of keys, its links and its commands."""

import re
import runpy
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from surfel.harness.verbs import run, score

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", CHECKOUT / "reports/README.md"]
PAGES += sorted(CHECKOUT.glob("docs/*.md"))
KEYS = CHECKOUT / "docs/keys.md"
FENCED = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"(?:python bench/|surfel )(run|score)(?:\.py)? ([^`\n]+)")


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return str(page.relative_to(CHECKOUT))


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(CHECKOUT / "tools/reference.py"))


def test_the_reference_is_current(reference):
    assert read(KEYS) == reference["page"](), "Run `python tools/reference.py`."


@dataclass
class Example:
    """Some settings."""

    trailing: int = 1  # ends its line
    # Stands above,
    # on two lines.
    above: bool | None = None
    bare: int = 2


def test_each_key_gets_its_own_comment_and_needs_one(reference):
    comments = reference["field_comments"](Example)
    assert comments == {"trailing": "ends its line", "above": "Stands above, on two lines."}
    with pytest.raises(ValueError, match=r"Example\.bare needs a comment"):
        list(reference["sections"](Example, "", "Example"))


def dotted_keys(config, prefix=""):
    for name, value in config.items():
        yield from dotted_keys(value, f"{prefix}{name}.") if isinstance(value, dict) and value else [prefix + name]


def test_the_reference_has_every_key_that_is_printed(capsys):
    run.main(["recipe=code,best", "mesh=glob(*)", "strategy=glob(*)", "cluster=slurm", "tracker=wandb", "--cfg", "job"])
    printed = {key for config in yaml.safe_load_all(capsys.readouterr().out) for key in dotted_keys(config)}
    listed = set(re.findall(r"^(?:\||  -) `([\w.]+)[`=]", read(KEYS), re.MULTILINE))
    listed |= {key.replace("NAME", "multiview") for key in listed}
    assert {"seed", "train.rates.color", "loss.multiview.cutoff", "cluster.sbatch"} <= printed
    assert printed - listed == set()


def test_the_reference_has_every_option():
    files = [*CHECKOUT.glob("conf/*/*.yaml"), *CHECKOUT.glob("surfel/plugins/*/*.yaml")]
    listed = set(re.findall(r"^- \*\*`(\w+)=\[?(\w+)", read(KEYS), re.MULTILINE))
    assert listed == {(file.parent.name, file.stem) for file in files}


def anchors(page):
    """As GitHub names them."""
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", read(page)))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {CHECKOUT / link.partition("#")[0] for link in links(PAGES[0])}
    assert set(PAGES[1:]) - linked == set()


def commands():
    for page in PAGES:
        found = COMMAND.findall(read(page))
        if page.parent.name == "reports":
            found += [("run", words) for words in re.findall(r"\| `(sweep=[^`]+)` \|", read(page))]
        for verb, words in found:
            yield pytest.param(page, verb, shlex.split(words, comments=True), id=f"{page.stem}: {words[:60]}")


@pytest.mark.parametrize(("page", "verb", "words"), list(commands()))
def test_commands_compose(page, verb, words, tmp_path, monkeypatch, capsys):
    """Composing reads no data, so a command needs only the files that its page shows."""
    for name, text in re.findall(r"`(\S+\.(?:py|yaml))`:\n\n```\w+\n(.*?)```", read(page), re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    plans = []
    monkeypatch.setattr("surfel.harness.launch.sweep.run_sweep", plans.append)
    {"run": run, "score": score}[verb].main(words)
    assert capsys.readouterr().out if "--cfg" in words else plans[0].runs
