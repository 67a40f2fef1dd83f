"""The hub loader against `datasets` itself, on repositories in a folder and on its cache."""

import shutil
from pathlib import Path

import datasets
import pytest

from ultracat import UserError
from ultracat_builtin.datasets.hub import Hub

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture(autouse=True)
def offline(isolated, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", Path("datasets").absolute())
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").absolute()))


def rows(path, split="test", **options):
    return list(Hub(path=path, **options).rows(split, None, Path()))


def test_a_cached_copy_of_another_revision_is_not_taken_for_the_one_named():
    datasets.Dataset.from_dict({"q": ["new"]}).to_parquet("set/test.parquet")
    rows("set")
    [prepared] = Path("datasets/set").glob("default/*/*/")
    shutil.copytree(prepared, Path("datasets/some___set/default", prepared.parent.name, NEW))
    for tag, commit in (("v1", OLD), ("v2", NEW)):
        for name, text in ((f"refs/{tag}", commit), (f"snapshots/{commit}/README.md", "")):
            file = Path("hub/datasets--some--set", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    for revision in (None, NEW, NEW[:8], "v2"):
        assert rows("some/set", revision=revision) == [{"q": "new"}]
    for revision in (OLD, "v1", "unknown"):
        with pytest.raises(UserError, match=f"not revision {revision}"):
            rows("some/set", revision=revision)


def test_labels_are_numbers_and_no_medium_is_opened():
    table = datasets.Dataset.from_dict({"label": [1], "clip": [{"bytes": b"noise", "path": None}]})
    features = datasets.Features({"label": datasets.ClassLabel(names=["no", "yes"]), "clip": datasets.Audio()})
    table.cast(features).to_parquet("set/test.parquet")
    assert rows("set") == [{"label": 1, "clip": {"bytes": b"noise", "path": None}}]


def test_an_error_names_the_choices():
    for name in ("first", "second"):
        datasets.Dataset.from_dict({"q": [name]}).to_parquet(f"set/{name}/test.parquet")
    configs = "".join(f"- {{config_name: {name}, data_dir: {name}}}\n" for name in ("first", "second"))
    Path("set/README.md").write_text(f"---\nconfigs:\n{configs}---\n")
    with pytest.raises(UserError, match="'first', 'second'"):
        rows("set")
    with pytest.raises(UserError, match=r"dev.*'test'"):
        rows("set", "dev", config="first")
