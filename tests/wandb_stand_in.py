"""Just enough of a W&B server, on loopback, for the real `wandb sweep` and `wandb agent`."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

PROJECT = {"id": "p", "name": "rhythmseg", "entity": {"id": "e", "name": "lab"}}


class StandIn(ThreadingHTTPServer):
    """Hands out `trials` one at a time, and keeps the summary that each run reports."""

    def __init__(self, trials):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.trials = f"http://127.0.0.1:{self.server_port}", list(trials)
        self.sweep, self.summaries, self.started = None, {}, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, query, variables):
        sweep = {"id": "s", "name": "sweep1", "state": "RUNNING", "project": PROJECT, "runs": {"edges": []}}
        if "upsertSweep" in query:
            self.sweep = yaml.safe_load(variables.get("config") or variables["input"]["config"])
            return {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "a"}}}
        if "agentHeartbeat" in query:
            return {"agentHeartbeat": {"agent": {"id": "a"}, "commands": json.dumps(self.next_commands(variables))}}
        if "upsertBucket" in query:
            return {"upsertBucket": {"bucket": {"id": "b", "name": variables.get("name"), "project": PROJECT}}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "b", "uploadHeaders": [], "files": []}}
        if "createArtifact(" in query:  # W&B stores tables as artifacts. Claiming to have one spares the upload.
            artifact = {"id": "t", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
            return {"createArtifact": {"artifact": artifact}}
        if "artifact" in query.lower():
            return {"project": None}
        if "sweep(" in query:
            project = PROJECT | {"sweep": sweep | {"config": yaml.safe_dump(self.sweep)}}
            return {"project": project, "model": project}
        return {"viewer": {"id": "v", "entity": "lab", "username": "lab", "flags": "{}", "teams": {"edges": []}}}

    def next_commands(self, variables):
        if self.started == len(self.trials) or json.loads(variables.get("runState") or "{}"):
            return []
        trial, self.started = self.trials[self.started], self.started + 1
        assert trial.keys() == self.sweep["parameters"].keys()
        arguments = {key: {"value": value} for key, value in trial.items()}
        return [{"type": "run", "run_id": f"trial{self.started}", "program": "", "args": arguments}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = {}
        if self.path.endswith(("graphql", "file_stream")):
            request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
            if "query" in request:
                reply = {"data": self.server.answer(request["query"], request.get("variables") or {})}
            elif summary := request.get("files", {}).get("wandb-summary.json"):
                self.server.summaries[self.path.split("/")[-2]] = json.loads(summary["content"][-1])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
