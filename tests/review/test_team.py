"""annotation/team-server.sh on a real PostgreSQL, with two accounts and a personal access token."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest

from rsar_builder import review

pytestmark = pytest.mark.xdist_group("label-studio")

SCRIPT = Path(__file__).parents[2] / "annotation" / "team-server.sh"
PASSWORD = "only for this test 1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            while True:
                assert process.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield
        finally:
            process.terminate()


@pytest.fixture
def postgres():
    """The port of a new PostgreSQL server."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL's server is not installed")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        subprocess.run(
            [initdb, "-D", folder, "-U", "rsar", "-E", "UTF8", "-N"], user=user, cwd=folder, check=True
        )
        command = [
            Path(initdb).with_name("postgres"),
            "-D",
            folder,
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
            "-F",
        ]
        with serving(command, port, user=user, cwd=folder):
            yield port


def environment(postgres, port, tmp_path):
    return os.environ | {
        "PYTHON": sys.executable,
        "DEBUG": "true",  # as a developer's shell may have it
        "POSTGRE_HOST": "127.0.0.1",
        "POSTGRE_PORT": str(postgres),
        "POSTGRE_NAME": "postgres",
        "POSTGRE_USER": "rsar",
        "POSTGRE_PASSWORD": PASSWORD,
        "LABEL_STUDIO_HOST": f"http://127.0.0.1:{port}",
        "LABEL_STUDIO_PORT": str(port),
        "LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path / "server"),
        "LABEL_STUDIO_USERNAME": "first@example.org",
        "LABEL_STUDIO_PASSWORD": PASSWORD,
    }


@pytest.fixture
def team_url(postgres, tmp_path):
    port = free_port()
    with serving([SCRIPT], port, env=environment(postgres, port, tmp_path)):
        yield f"http://127.0.0.1:{port}"
    assert not list(tmp_path.glob("server/*.sqlite3"))


def enter(url, page, email):
    """A browser's session after filling in the form to log in or to sign up."""
    client = httpx.Client(base_url=url, timeout=120, trust_env=False)
    client.get(page)
    form = {"email": email, "password": PASSWORD, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
    assert client.post(page, data=form).is_redirect
    return closing(client)


def test_the_script_takes_no_other_port_in_place_of_a_busy_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        settings = environment(free_port(), port, tmp_path)
        result = subprocess.run([SCRIPT], env=settings, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"Port {port} cannot be used" in result.stderr


def test_a_team_reviews_on_postgresql(workspace, fleet, team_url, monkeypatch):
    assert "DEBUG = True" not in httpx.get(f"{team_url}/no-such-page/", trust_env=False, timeout=120).text
    fleet([0.1, *[0.9] * 20])
    with enter(team_url, "/user/login/", "first@example.org") as first:
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", first.post("/api/token/").json()["token"])
        workspace.config_path.write_text(
            f'{workspace.config_path.read_text()}\n[review]\nurl = "{team_url}"\n'
        )
        workspace.reload_config()
        project = review.push(workspace).url.split("/")[-2]
        with enter(team_url, first.get("/api/invite").json()["invite_url"], "second@example.org") as second:
            tasks = [each.get(f"/api/projects/{project}/next/").json() for each in (first, second)]
            for client, task in zip((first, second), tasks, strict=True):
                client.post(
                    f"/api/tasks/{task['id']}/annotations/", json={"result": task["predictions"][0]["result"]}
                )
            assert review.pull(workspace).accepted == 21
            second.post(
                f"/api/tasks/{tasks[0]['id']}/annotations/",
                json={"result": [], "parent_prediction": tasks[0]["predictions"][0]["id"]},
            )
    (dispute,) = review.pull(workspace).disputes
    assert dispute.opinions == {"user 1": "accepted it", "user 2": "deleted it"}
    assert review.push(workspace).tasks == {"dispute": 1}
