"""What a right answer is. Nothing is timed before it has given one."""

import http.client
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from servers import Server
from support.usher import patch_of
from workload import POD_REVIEW, Object, compact, pod_cases, read_review

TTL = {"secondsAfterCompletion": 86400}

# Takes the `response` of an AdmissionReview.
Expectation = Callable[[Object], bool]


def is_allowed(response: Object) -> bool:
    return response["allowed"] is True and "patch" not in response


def adds_ttl(response: Object) -> bool:
    wanted = {"op": "add", "path": "/spec/ttlStrategy", "value": TTL}
    return response["allowed"] is True and wanted in patch_of(response)


def require(holds: bool, who: str, answer: object) -> None:
    if not holds:
        sys.exit(f"bench: {who} answered wrongly: {str(answer)[:2000]}")


def verify(server: Server, review: Path, expect: Expectation) -> int:
    """Waits for the server and checks its answer. Gives the size of that."""
    def attempt() -> Any:
        try:
            return server.post(review.read_bytes())
        except (ConnectionRefusedError, http.client.RemoteDisconnected):
            return None

    reply = server.process.wait_until(attempt, "its first answer")
    require(reply.status == 200 and expect(reply.json["response"]), server.name, reply.text)
    return len(reply.text.encode())


def verify_pod_rules(server: Server) -> None:
    """It denies each pod that breaks a rule, for that rule, and no other."""
    review = read_review(POD_REVIEW)
    for pod, word in pod_cases():
        review["request"]["object"] = pod
        response = json.loads(server.post(compact(review)).text)["response"]
        right = is_allowed(response) if word is None else (
            not response["allowed"] and word in response["status"]["message"])
        require(right, f"{server.name}, for the pod {pod['metadata']['name']},", response)
