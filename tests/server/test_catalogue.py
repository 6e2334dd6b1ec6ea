import shutil

import pytest

from credband import CredbandError
from credband.server.catalogue import Catalogue, packaged_models


def test_a_folder_serves_its_model_files_by_stem(folder):
    catalogue = Catalogue.open([folder, folder / "first.joblib"], None)
    assert list(catalogue.models) == ["first", "second one"]


def test_several_models_have_a_default_only_if_one_is_named(folder):
    assert Catalogue.open([folder], "second one").find(None)[0] == "second one"
    with pytest.raises(CredbandError, match=r"no default.*first"):
        Catalogue.open([folder], None).find(None)
    with pytest.raises(CredbandError, match=r"'third' is not among.*first"):
        Catalogue.open([folder], "third")


def test_two_files_cannot_share_a_name(folder, model_path):
    shutil.copy(model_path, folder)
    with pytest.raises(CredbandError, match="would both be 'model'"):
        Catalogue.open([folder, model_path], None)


def test_an_empty_folder_or_a_missing_file_is_named(tmp_path):
    with pytest.raises(CredbandError, match=r"holds no \.joblib"):
        Catalogue.open([tmp_path], None)
    with pytest.raises(CredbandError, match=r"absent\.joblib"):
        Catalogue.open([tmp_path / "absent.joblib"], None)


@pytest.mark.skipif(not any(packaged_models().glob("*.joblib")), reason="no packaged models")
def test_no_path_means_the_packaged_models():
    assert list(Catalogue.open([], None).models) == ["concrete", "yacht"]


def test_a_file_being_copied_or_briefly_absent_changes_nothing(folder, model, shifted):
    catalogue, path = Catalogue.open([folder], None), folder / "first.joblib"
    shifted.save(folder / "next")
    content = (folder / "next").read_bytes()
    for step in path.unlink, path.touch, lambda: path.write_bytes(content[:500]):
        step()
        catalogue.refresh()
        assert (catalogue.models["first"].version, catalogue.broken) == (model.version, {})
    path.write_bytes(content)
    catalogue.refresh()
    assert catalogue.models["first"].version == shifted.version


def test_a_moved_link_is_followed(tmp_path, model_path, shifted):
    """Kubernetes updates a mounted volume in this way."""
    shifted.save(tmp_path / "next")
    (link := tmp_path / "live.joblib").symlink_to(model_path)
    catalogue = Catalogue.open([link], None)
    link.unlink()
    link.symlink_to(tmp_path / "next")
    catalogue.refresh()
    assert catalogue.models["live"].version == shifted.version


def test_a_broken_file_stops_a_start_only_if_it_was_asked_for(folder):
    (folder / "first.joblib").write_text("not a model")
    catalogue = Catalogue.open([folder], None)
    assert (list(catalogue.models), list(catalogue.broken)) == (["second one"], ["first"])
    for paths, default in ([folder], "first"), ([folder / "first.joblib", folder], None):
        with pytest.raises(CredbandError, match=r"first\.joblib is not a credband model"):
            Catalogue.open(paths, default)
