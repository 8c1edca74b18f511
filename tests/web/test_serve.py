import os
import signal
import socket
import subprocess
import threading

import httpx2
import pytest
import uvicorn

from rlm_core.settings import Settings
from rlm_core.upkeep.upkeep import Upkeep
from rlm_core.web import server
from tests.support.agent import RLM
from tests.support.loopback import free_port, listening


async def return_at_once(*_):
    pass


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_serve_honours_ui_port_and_stops_cleanly(ending):
    port = free_port()
    options = {"env": os.environ | {"UI_PORT": str(port)}, "stderr": subprocess.PIPE, "text": True}
    with listening([*RLM, "serve"], port, **options) as server:
        # Until the server takes the free port, another test's server may answer on it.
        said = server.stderr.readline()
        assert said.startswith("MCP:"), said
        me = httpx2.post(f"http://127.0.0.1:{port}/api/v1/whoami", json={}, timeout=60).json()
        server.send_signal(ending)
        said += server.stderr.read()
        assert server.wait() == 0
    assert me["member"] == "backend-dev"
    assert f"http://127.0.0.1:{port}/mcp" in said
    assert "Traceback" not in said


def test_busy_port_is_one_clear_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = cli("serve", "--port", port, exit_code=1).output
    assert said == f"Error: Port {port} is in use. Stop what is on it, or pass another --port.\n"


def test_proxy_without_a_name_is_refused(cli):
    assert "--allow-host takes" in cli("serve", "--allow-host", "https://", exit_code=1).output


def test_bad_ui_port_is_named(cli, monkeypatch):
    monkeypatch.setenv("UI_PORT", "eighty")
    assert "UI_PORT" in cli("serve", exit_code=2).output


@pytest.mark.parametrize(
    ("address", "options", "needs_token", "checks_host"),
    [
        ("127.0.0.1", {}, False, True),
        ("127.0.0.1", {"require_tokens": True}, True, True),
        ("127.0.0.1", {"allowed_hosts": ["memory.example"]}, True, True),
        ("0.0.0.0", {}, True, False),
    ],
)
def test_only_plain_loopback_goes_without_tokens(monkeypatch, address, options, needs_token, checks_host):
    class Unbound(socket.socket):
        def getsockname(self):
            return address, 3848

    monkeypatch.setattr(socket, "create_server", lambda *_, **__: Unbound())
    monkeypatch.setattr(uvicorn.Server, "serve", return_at_once)
    monkeypatch.setattr(uvicorn.Config, "configure_logging", lambda _: None)
    fronts = []
    server.serve(Settings.from_env(), address, 0, announce=lambda _, front: fronts.append(front), **options)
    assert (fronts[0].requires_token, fronts[0].hosts is not None) == (needs_token, checks_host)
    assert fronts[0].disk is None


@pytest.mark.parametrize("given", ["Memory.example", "memory.example:8443", "https://memory.example/mcp"])
def test_proxys_name_may_be_given_as_its_address(monkeypatch, given):
    monkeypatch.setattr(uvicorn.Server, "serve", return_at_once)
    monkeypatch.setattr(uvicorn.Config, "configure_logging", lambda _: None)
    hosts = set()
    options = {"announce": lambda _, front: hosts.update(front.hosts), "allowed_hosts": [given]}
    server.serve(Settings.from_env(), "127.0.0.1", 0, **options)
    assert "memory.example" in hosts


def test_server_runs_upkeep_on_its_timer(monkeypatch):
    fired = threading.Event()

    async def until_fired(*_):
        assert fired.wait(60)

    monkeypatch.setattr(Upkeep, "start_round", lambda _: fired.set())
    monkeypatch.setattr(uvicorn.Server, "serve", until_fired)
    monkeypatch.setattr(uvicorn.Config, "configure_logging", lambda _: None)
    server.serve(Settings.from_env(resummarize_hours=1e-6), "127.0.0.1", 0, announce=lambda *_: None)
