"""The review page's server. It listens on loopback by default, and answers only the page with its secret address."""

import functools
import gc
import secrets
import webbrowser
from dataclasses import asdict
from pathlib import Path
from typing import Any

import flask
import waitress
from flask import request

from rhythmseg.errors import InputError, explained
from rhythmseg.progress import log
from rhythmseg.report.page import render
from rhythmseg.review import messages, sound
from rhythmseg.review.jobs import Jobs
from rhythmseg.review.spectrogram import Spectrogram
from rhythmseg.review.workspace import Outdated, Workspace

HOST = "127.0.0.1"
EVERY_ADDRESS = "0.0.0.0"
THREADS = 8
LARGEST_REQUEST = 5_000_000
HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server:
    """One review, from its first request to its last.

    Args:
        workspace: The corpus.
        jobs: Where searching and training run.
        model: The model that makes the first proposals, and that training starts from.
        port: 0 takes any free one.
        in_container: Listen on every address, since a published port does not lead to a container's own loopback.
    """

    def __init__(
        self, workspace: Workspace, jobs: Jobs, model: Path | None = None, port: int = 0, in_container: bool = False
    ) -> None:
        self.workspace = workspace
        self.jobs = jobs
        self.model = model
        self.token = secrets.token_urlsafe(16)
        self.app = self._app()
        host = EVERY_ADDRESS if in_container else HOST
        try:
            self.listener: Any = waitress.create_server(
                self.app, host=host, port=port, threads=THREADS, max_request_body_size=LARGEST_REQUEST
            )
        except OSError as error:
            raise InputError(f"cannot listen on port {port} ({error.strerror}). Choose another --port.") from None
        self.url = f"http://{HOST}:{self.listener.effective_port}/{self.token}/"

    def run(self, opens_browser: bool) -> None:
        """Until Ctrl+C."""
        try:
            if self.model:
                self._start_job("propose", model=self.model)
            print(self.url, flush=True)
            log.info(
                f"Open that address to review {self.workspace.kind}. Each decision is saved at once. Ctrl+C stops."
            )
            if opens_browser:
                webbrowser.open(self.url)
            gc.freeze()  # Searching a large corpus's labels for garbage would hold up a decision now and then.
            self.listener.run()
        finally:
            self.jobs.cancel()

    def _app(self) -> flask.Flask:
        app = flask.Flask(__name__, static_folder=None)
        app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
        app.before_request(self._refuse_strangers)
        app.after_request(_with_headers)
        app.register_error_handler(InputError, _explain)
        app.register_error_handler(OSError, _explain)
        for fault in KeyError, TypeError, ValueError:
            app.register_error_handler(fault, _malformed)
        routes: dict[str, Any] = {
            "": self.page,
            "corpus": self.corpus,
            "sheet": self.sheet,
            "sound": self.sound,
            "clip/<int(max=100000):number>": self.clip,
            "tile/<int(max=30):scale>/<int(max=1000000):number>": self.tile,
            "job": self.job,
        }
        for path, view in routes.items():
            app.add_url_rule(f"/{self.token}/{path}", view_func=view)
        for view in self.decide, self.limit_checked_time, self.search, self.train, self.cancel:
            app.add_url_rule(f"/{self.token}/{view.__name__}", view_func=view, methods=["POST"])
        return app

    def _refuse_strangers(self) -> None:
        """Flask checks the Host. No file is ever served by its path, and a recording only by its name in the corpus."""
        has_token = secrets.compare_digest(request.path.split("/")[1].encode(), self.token.encode())
        is_own_page = request.origin == f"http://{request.host}"
        is_plain_visit = request.origin is None and request.method == "GET"
        if not has_token or not (is_own_page or is_plain_visit):
            flask.abort(403, "Open the address that `rhythmseg review` printed. It is new at each start.")

    def page(self) -> bytes:
        settings = {"kind": self.workspace.kind, "clipSeconds": sound.CLIP_SECONDS, "clipMargin": sound.CLIP_MARGIN}
        return render("review.html", "rhythmseg.review", title=self.workspace.root.resolve().name, settings=settings)

    def corpus(self) -> messages.Json:
        return messages.corpus(self.workspace, request.args.get("label"), request.args.get("skipped", 0, int))

    def sheet(self) -> messages.Json:
        name = request.args["name"]
        return messages.sheet(self.workspace, name, self.workspace.sheet(name))

    def sound(self) -> messages.Json:
        spectrogram = self._spectrogram()
        return {
            "duration": spectrogram.sound.duration,
            "scales": spectrogram.scales(),
            "pitches": spectrogram.pitches(),
        }

    def clip(self, number: int) -> flask.Response:
        return flask.Response(self._spectrogram().sound.clip(number), mimetype="audio/wav")

    def tile(self, scale: int, number: int) -> flask.Response:
        return flask.Response(self._spectrogram().tile(scale, number), mimetype="image/jpeg")

    def decide(self) -> messages.Json:
        name, decision = request.args["name"], request.get_json()
        edit = messages.as_edit(decision, self._spectrogram().sound.duration)
        before, after = self.workspace.edit(name, decision["version"], edit)
        return {
            "sheet": messages.sheet(self.workspace, name, after),
            "removed": messages.rows(before.rows_not_in(after)),
            "added": messages.rows(after.rows_not_in(before)),
        }

    def limit_checked_time(self) -> messages.Json:
        messages.check_label(request.get_json()["label"])
        self.workspace.limit_checked_time()
        return {}

    def job(self) -> messages.Json:
        return asdict(self.jobs.status)

    def search(self) -> messages.Json:
        label = request.get_json()["label"]
        return self._start_job("search", labels=[str(label)] if label else None)

    def train(self) -> messages.Json:
        return self._start_job("train", model=self.model)

    def cancel(self) -> messages.Json:
        self.jobs.cancel()
        return self.job()

    def _start_job(self, name: str, **arguments: Any) -> messages.Json:
        workspace = self.workspace
        reading = {"tier": workspace.tier, "encoding": workspace.encoding}
        arguments |= {option: value for option, value in reading.items() if value}
        self.jobs.start(name, root=workspace.root, kind=workspace.kind, **arguments)
        return self.job()

    def _spectrogram(self) -> Spectrogram:
        path = self.workspace.recording(request.args["name"]).audio_file
        assert path
        return _opened(path, path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=32)
def _opened(path: Path, stamp: int) -> Spectrogram:
    return Spectrogram(sound.Sound(path))


def _with_headers(response: flask.Response) -> flask.Response:
    response.headers.update(HEADERS)
    return response


def _explain(error: Exception) -> tuple[messages.Json, int]:
    if isinstance(error, OSError) and error.strerror:
        return {"error": f"{error.strerror}: {error.filename}. Put that right, and try again."}, 500
    return {"error": explained(error)}, 409 if isinstance(error, Outdated) else 422


def _malformed(error: Exception) -> tuple[messages.Json, int]:
    log.exception("A request could not be answered.")
    return {"error": f"The request could not be answered ({error!r})."}, 400
