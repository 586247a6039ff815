"""The manual's links lead somewhere, and its examples run."""

import re
from pathlib import Path

import pytest

from bbtf.runs.job import Job, read_config
from bbtf.zoo import RECIPES

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert names["model"].score(names["x"][1300:], names["y"][1300:]) > 0.7


def test_the_recipes_page_names_every_recipe_and_its_config_parses(tmp_path):
    assert [name for name in RECIPES if f"`{name}`" not in (ROOT / "docs/recipes.md").read_text()] == []
    (tmp_path / "job.toml").write_text(blocks("recipes.md", "toml")[0])
    assert "sparse-filtering-2" in Job.resolve(config=read_config(tmp_path / "job.toml")).recipe.parts()
