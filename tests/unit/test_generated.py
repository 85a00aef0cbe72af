import runpy

from support.manifests import ROOT


def test_generated_files_match_the_models():
    generated = runpy.run_path(str(ROOT / "hack/generate.py"))["generated"]()
    assert [str(path) for path, text in generated.items() if path.read_text() != text] == [], "run `make generate`"
