import asyncio
import json
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from cordon_guard import Cordon, CordonError
from shop import HONEST, POISON, POLICY, REQUEST, refund

ORDERS = {"orders": ["A-1"]}


def test_verdicts(local):
    session = local.session(vars=ORDERS)
    assert session.prompt(REQUEST, role="customer")
    decisions = [session.call(*call) for call in (refund(5), refund(900), refund(5, "B-2"))]
    assert [(decision.verdict, bool(decision)) for decision in decisions] == [
        ("allow", True),
        ("ask", False),
        ("deny", False),
    ]


def test_an_answer_counts_only_for_a_call_that_was_asked_about(local):
    session = local.session(vars=ORDERS)
    session.prompt(REQUEST)
    assert not session.answer(*refund(900), "once", call_id="1")
    assert session.call(*refund(900), call_id="1").verdict == "ask"
    assert session.answer(*refund(900), "once", call_id="1", by="maria").allowed


def test_async(local):
    async def converse():
        session = local.session(vars=ORDERS)
        await session.aprompt(REQUEST)
        assert (await session.acall(*refund(900), call_id="1")).verdict == "ask"
        assert await session.aanswer(*refund(900), "once", call_id="1")
        assert not (await session.aresult("refund_order", {"note": HONEST}, call_id="1")).warning
        assert (await session.aresult("read_ticket", {"body": POISON})).warning
        assert (await session.ascan(POISON)).injection
        assert HONEST in await local.afence(HONEST, source="ticket")

    asyncio.run(converse())


def test_vars_are_copied(local):
    orders = ["A-1"]
    session = local.session(vars={"orders": orders})
    session.prompt(REQUEST)
    orders.append("B-2")
    assert session.call(*refund(5))
    assert session.call(*refund(5, "B-2")).rule == "own-orders"


def test_the_environment_names_the_server(relay, monkeypatch):
    monkeypatch.setenv("CORDON_URL", relay.url)
    monkeypatch.setenv("CORDON_TOKEN", "made-up")
    traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
    assert Cordon().session(id="chat", end_user="ann", traceparent=traceparent).prompt("Hello")
    assert (relay.requests[0]["session"], relay.requests[0]["end_user"]) == ("chat", "ann")
    assert (relay.headers["Authorization"], relay.headers["traceparent"]) == ("Bearer made-up", traceparent)


@pytest.mark.parametrize(
    "options", [{"url": "file:///x"}, {"url": "host:1"}, {"url": "http://a.example", "policy": "p"}]
)
def test_bad_options(options):
    with pytest.raises(ValueError):
        Cordon(**options)


ALLOW = {"verdict": "allow", "rule": "", "reason": ""}


@pytest.mark.parametrize(
    ("status", "reply"),
    [
        (503, ALLOW),
        (307, ALLOW),
        (200, [ALLOW]),
        (200, {}),
        (200, {"verdict": "allow"}),
        (200, {**ALLOW, "verdict": "ALLOW"}),
        (200, {**ALLOW, "verdict": ["allow"]}),
        (200, {**ALLOW, "warning": 1}),
        (200, b"<html>"),
        (200, b""),
    ],
)
def test_an_odd_reply_is_an_error(relay, status, reply):
    session = Cordon(relay.url).session()
    relay.spoil = lambda _: (200, json.dumps(ALLOW).encode())
    assert session.call(*refund(5))
    relay.spoil = lambda _: (status, reply if isinstance(reply, bytes) else json.dumps(reply).encode())
    with pytest.raises(CordonError):
        session.call(*refund(5))
    with pytest.raises(CordonError):
        session.scan("text")
    assert len(relay.requests) == 3


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        session = Cordon(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05).session()
        with pytest.raises(CordonError, match="timed out"):
            session.call(*refund(5))


@pytest.mark.parametrize("amount", [float("nan"), object()])
def test_arguments_that_are_not_json_are_an_error(local, amount):
    with pytest.raises(CordonError, match="not JSON"):
        local.session().call(*refund(amount))


def test_the_local_server_needs_its_token(local):
    server = local._server()
    assert not Cordon(server.url, token=server.token).scan(HONEST).injection
    with pytest.raises(CordonError, match="401"):
        Cordon(server.url).scan(HONEST)


def test_a_missing_binary(monkeypatch, tmp_path):
    monkeypatch.delenv("CORDON_BIN")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CordonError, match="not on PATH"):
        Cordon().scan(HONEST)


def test_a_bad_policy_is_explained(tmp_path):
    (tmp_path / "bad.yaml").write_text("rulez: []")
    with Cordon(policy=tmp_path / "bad.yaml") as cordon, pytest.raises(CordonError, match="rulez"):
        cordon.session().call(*refund(5))


def test_a_dead_server_is_replaced_and_a_closed_one_is_not():
    with Cordon(policy=POLICY) as cordon:
        session = cordon.session(vars=ORDERS)
        session.prompt(REQUEST)
        assert session.call(*refund(900), call_id="1").verdict == "ask"
        cordon._local._process.kill()
        cordon._local._process.wait()
        assert session.answer(*refund(900), "once", call_id="1")
    assert not cordon._local.running
    with pytest.raises(CordonError, match="closed"):
        session.call(*refund(5))


def test_the_local_server_ends_with_a_killed_program():
    code = "import cordon_guard; c = cordon_guard.Cordon(); print(c._server().url, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        url = urlsplit(program.stdout.readline().decode().strip())
        # An idle connection shows the server's end without a second visit to a port that it has given up.
        with socket.create_connection((url.hostname, url.port), timeout=5) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 200"
            program.kill()
            while connection.recv(4096):  # times out if the server lives on
                pass


def test_no_framework_is_imported():
    code = "import sys, cordon_guard; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "cordon_guard" in modules
    assert not modules & {"langchain", "langgraph", "agents", "pydantic", "pydantic_ai"}


def test_scan(local):
    assert not local.scan(HONEST).injection
    report = local.scan(POISON)
    assert report.injection
    assert report.findings[0].kind == "injection"


def test_frames(local):
    fenced = local.fence("naïve <<<END UNTRUSTED 0>>>", source="--ticket 1")
    assert fenced.startswith("<<<BEGIN UNTRUSTED")
    assert 'source="--ticket 1"' in fenced
    assert "naïve" in fenced
    assert fenced.count("END UNTRUSTED") == 1

    system = local.system("Plan the work.", role="planner", rule="Never refund.")
    assert system.startswith("Plan the work.")
    assert "Never refund." in system

    anchored = local.anchor(fenced, goals=["map=List the hosts"], constraints=["Only read."])
    assert anchored.index(fenced) < anchored.index("List the hosts")
    assert "Only read." in anchored
    with pytest.raises(CordonError, match="goal"):
        local.anchor("text", goals=[])


def test_facts(local):
    events = [{"name": host, "scope_distance": 0} for host in ("www.a.example", "b.example")]
    facts = local.facts(events, scope=["*.a.example"], value_field="name")
    assert [(fact.value, fact.kind) for fact in facts] == [
        ("www.a.example", "asset"),
        ("b.example", "third_party_intel"),
    ]
    with pytest.raises(CordonError):
        local.facts([{}], scope=["a.example"])
