"""What can be told of the container with no engine. docker/check.py builds the image."""

import re
import threading
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from conftest import add_recording, ok, refused
from test_distributed import free_port

from rhythmseg.review import server

SERVICES = yaml.safe_load((Path(__file__).parents[1] / "docker/compose.yaml").read_text())["services"]
CONTAINER = "127.0.0.2"  # Stands for the container's own address, so that the test opens nothing to a network.


def test_compose_publishes_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)
    assert not any("network_mode" in service for service in SERVICES.values())


def test_the_review_of_compose_answers_through_a_published_port_and_keeps_its_guards(monkeypatch):
    add_recording(Path("data"), "a")
    port, statuses = free_port(), {}

    def visit(review, opens_browser):
        address = urlsplit(review.url)
        assert (address.netloc, opens_browser) == (f"127.0.0.1:{port}", False)
        threading.Thread(target=review.listener.run, daemon=True).start()
        own = {"Host": address.netloc}
        for name, (method, path, headers) in {
            "the page": ("GET", address.path, own),
            "no secret": ("GET", "/", own),
            "another host name": ("GET", address.path, {"Host": f"{CONTAINER}:{port}"}),
            "another page": ("POST", f"{address.path}cancel", own | {"Origin": "http://example.test"}),
        }.items():
            connection = HTTPConnection(CONTAINER, port, timeout=30)
            connection.request(method, path, headers=headers)
            statuses[name] = connection.getresponse().status
            connection.close()
        review.listener.close()

    monkeypatch.setattr(server, "EVERY_ADDRESS", CONTAINER)
    monkeypatch.setattr(server.Server, "run", visit)
    _, *arguments = (re.sub(r"\$\{REVIEW_PORT.*", str(port), word) for word in SERVICES["review"]["entrypoint"])
    ok(*(word.replace("/data", "data") for word in arguments))
    assert statuses == {"the page": 200, "no secret": 403, "another host name": 400, "another page": 403}
    assert "needs the --port" in refused("review", "data", "--in-container")
