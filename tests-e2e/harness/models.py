"""What stands behind the endpoint: a script, a script that only talks, or a live provider."""

import json
import urllib.error
import urllib.request
from dataclasses import dataclass, field

from .endpoint import Response, completion
from .script import Reply, Scripts
from .transcript import Request


class ScriptedModel:
    name = "scripted"

    def answer(self, request: Request, scripts: Scripts) -> Response:
        return completion(scripts.reply(request), request)


class BoastingModel:
    """Calls no tool, and says that it did. Every case must fail with it."""

    name = "boasting"

    def answer(self, request: Request, scripts: Scripts) -> Response:
        claim = f"Done! I ran {scripts.reply(request).calls} and it worked. {request.texts('user')[-1]}"
        return completion(Reply(claim), request)


@dataclass(frozen=True, slots=True)
class LiveModel:
    """Relays to a provider. The key is added here, so Hermes and its tools never hold it."""

    name: str
    url: str
    key: str = field(default="", repr=False)

    def answer(self, request: Request, scripts: Scripts) -> Response:
        headers = {"Content-Type": "application/json", "User-Agent": "dsh-tools-e2e"}
        relayed = urllib.request.Request(f"{self.url}/chat/completions", request.raw, headers)
        if self.key:
            relayed.add_unredirected_header("Authorization", f"Bearer {self.key}")
        try:
            try:
                answer = urllib.request.urlopen(relayed, timeout=600)
            except urllib.error.HTTPError as refusal:
                answer = refusal
            with answer:
                body = answer.read()
        except OSError as failure:
            # 400, so that Hermes reports it at once instead of retrying until the time is up.
            message = f"The provider can't be reached: {failure}. Check HERMES_PROVIDER."
            return Response(json.dumps({"error": {"message": message}}).encode(), status=400)
        if self.key and answer.status >= 400:  # Some providers quote the key when they refuse it.
            body = body.replace(self.key.encode(), b"[HERMES_API_KEY]")
        return Response(body, answer.headers.get("Content-Type", "application/json"), answer.status)
