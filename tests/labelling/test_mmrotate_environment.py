import subprocess
import sys


def test_without_mmrotate_the_detector_says_what_to_run(tmp_path):
    program = (
        "import sys; sys.modules['mmengine'] = None; from pathlib import Path;"
        "from rsar_builder.labelling import mmrotate_environment as environment;"
        "environment.DEFAULT_FOLDER = Path('absent');"
        "from rsar_builder.commands import main; main(['detector', 'compare'])"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Run `rsar detector install`" in done.stderr
    assert "Traceback" not in done.stderr


def fake_conda(folder, monkeypatch):
    """A micromamba that prints its arguments and fails."""
    folder.mkdir()
    (folder / "micromamba").write_text('#!/bin/sh\necho "$@"\nexit 1\n')
    (folder / "micromamba").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


def test_install_names_the_missing_package_manager(rsar, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "micromamba" in rsar("detector", "install", tmp_path / "environment", status=1).stderr


def test_install_leaves_a_folder_of_other_files_alone(rsar, tmp_path, monkeypatch):
    fake_conda(tmp_path / "bin", monkeypatch)
    assert "holds other files" in rsar("detector", "install", tmp_path, status=1).stderr


def test_install_leaves_someone_elses_environment_alone(rsar, tmp_path, monkeypatch):
    fake_conda(tmp_path / "bin", monkeypatch)
    (tmp_path / "theirs" / "conda-meta").mkdir(parents=True)
    assert "holds other files" in rsar("detector", "install", tmp_path / "theirs", status=1).stderr


def test_a_failed_install_shows_the_package_managers_words(rsar, tmp_path, monkeypatch):
    fake_conda(tmp_path / "bin", monkeypatch)
    shown = rsar("detector", "install", tmp_path / "environment", "--cuda", status=1).stderr
    assert "mmcv=2.2.0=cuda*" in shown
    assert "micromamba failed" in shown
