import re
import select
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from rsar_builder import review
from rsar_builder.errors import ReviewError
from rsar_builder.workspace import Workspace

pytestmark = pytest.mark.xdist_group("label-studio")


@pytest.fixture
def visitor(server):
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
        yield client


def test_credentials_are_private_and_in_no_output_or_log(host, server, rsar):
    credentials = server.credentials()
    output = (
        rsar("review", "start", "-w", host.root).output
        + rsar("review", "start", "-w", host.root, "--json").output
    )
    assert server.url in output
    texts = (
        output
        + repr(credentials)
        + host.config_path.read_text()
        + (host.root / "review/server.log").read_text()
    )
    assert credentials.password not in texts
    assert credentials.token not in texts
    assert stat.S_IMODE(server.credentials_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(server.credentials_file.parent.stat().st_mode) == 0o700


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="reads Linux's table of sockets")
def test_it_listens_on_loopback_only(server):
    listening = re.findall(
        rf"(\w+):{urlsplit(server.url).port:04X} 0+:0000 0A", Path("/proc/net/tcp").read_text()
    )
    assert listening == ["0100007F"]


def test_nobody_can_sign_up_or_read_a_task_without_an_account(visitor):
    visitor.get("/user/signup/")
    form = {"email": "stranger@example.org", "password": "a long password 1"}
    signed_up = visitor.post(
        "/user/signup/", data=form | {"csrfmiddlewaretoken": visitor.cookies["csrftoken"]}
    )
    assert signed_up.status_code == 403
    assert visitor.get("/api/projects/").status_code == 401


def test_it_serves_no_file_from_the_disk(server, api):
    assert api.client.get("/data/local-files/", params={"d": str(server.credentials_file)}).status_code == 403


def test_it_keeps_its_data_over_a_restart_and_makes_no_call_home(host, server, api, rsar, monkeypatch):
    project = api("POST", "projects/", {"title": "kept"})["id"]
    assert "Stopped" in rsar("review", "stop", "-w", host.root).stdout
    assert "not running" in rsar("review", "stop", "-w", host.root).stdout
    port = urlsplit(server.url).port
    with socket.create_server(("127.0.0.1", port)), pytest.raises(ReviewError, match="in use"):
        review.start(host, port)
    # Whatever the server asked of the world would come to this listener instead.
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        review.start(host, port)
        assert api("GET", f"projects/{project}/")["title"] == "kept"
        assert api.client.get("/heidi-tips/").status_code == 404
        assert api.client.get("/version/").is_success
        page = api.client.get("/user/login/")
        assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
        assert select.select([proxy], [], [], 0.5)[0] == []


def test_a_port_that_the_running_server_does_not_have_is_refused(host, server):
    port = urlsplit(server.url).port
    assert review.start(host, port) == server
    with pytest.raises(ReviewError, match="already runs"):
        review.start(host, port - 1)


def test_a_refused_token_of_the_own_server_names_its_file(host, server):
    saved = server.credentials_file.read_text()
    server.credentials_file.write_text(saved.replace(server.credentials().token, "f" * 40))
    try:
        with pytest.raises(ReviewError, match=r"Set `token` in .*credentials\.json"):
            review.pull(host)
    finally:
        server.credentials_file.write_text(saved)


def test_two_workspaces_started_at_once_get_a_server_each(tmp_path):
    with Workspace.create(tmp_path / "one") as one, Workspace.create(tmp_path / "two") as two:
        try:
            with ThreadPoolExecutor(2) as pool:
                for server in pool.map(review.start, [one, two]):
                    headers = {"Authorization": f"Token {server.credentials().token}"}
                    assert httpx.get(
                        f"{server.url}/api/projects/", headers=headers, trust_env=False
                    ).is_success
        finally:
            review.stop(one)
            review.stop(two)


def test_status_does_not_load_the_sdk(workspace):
    script = (
        "import sys; from rsar_builder.commands import main; main(standalone_mode=False); print(*sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, "review", "status", "-w", workspace.root], text=True
    )
    assert not {"label_studio_sdk", "torch"} & set(output.split())
