import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from rsar_builder.commands import main
from rsar_builder.workspace import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets that docs/development.md describes."""
    folder = Path(os.environ.get("RSAR_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public datasets are absent: set RSAR_TEST_DATA")
    return folder.resolve()


@pytest.fixture
def workspace(tmp_path):
    with Workspace.create(tmp_path / "workspace") as created:
        yield created


@pytest.fixture(scope="session")
def rsar():
    """Runs the command line in this process, and checks its exit status."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
