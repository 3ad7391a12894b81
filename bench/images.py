"""Signatures: `usher verify` beside `cosign verify`, and what a review of a signed image costs."""

import contextlib
import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from typing import Any

from answers import is_allowed, require, verify
from load import Load, contest, cpu_of
from measure import Usage, interleave, run_measured
from report import Report, show_bytes
from servers import Server, Servers
from support.https import Client
from support.images import LAYOUTS, Cosign, Registry, SharedImages
from support.isolation import is_isolated
from support.system import environment, find_tool
from support.usher import find_usher, patch_of
from workload import POD_REVIEW, Object, compact, read_review

COMMAND_ROUNDS, REVIEW_ROUNDS, SECONDS = 15, 9, 1.0
PODS_AT_ONCE = 200


def run_verifier(folder: Path, command: list[object]) -> Usage:
    usage = run_measured(command, env=environment(HOME=folder))
    require(usage.result.returncode == 0, str(command[0]), usage.result.stderr)
    return usage


def verify_commands(images: Any, image: object) -> list[list[object]]:
    trust = ["--key", images.key, "--insecure-ignore-tlog"]
    return [[find_usher(), "verify", *trust, *images.registry.flags, "--image", image],
            [find_tool("cosign"), "verify", *trust, image]]


def compare_commands(folder: Path, images: Any, layout: str, report: Report) -> None:
    for command in verify_commands(images, images.signed_by_another(layout)):
        refusal = run_measured(command, env=environment(HOME=folder)).result
        require(refusal.returncode != 0, f"{command[0]}, for another key,", refusal.stdout)
    own, cosign = interleave(verify_commands(images, images.signed(layout)),
                             functools.partial(run_verifier, folder), COMMAND_ROUNDS)
    report.compare(f"CPU of `verify`, {layout} layout", [usage.cpu for usage in own],
                   ("cosign", [usage.cpu for usage in cosign], 1 / 4))
    report.compare("Its memory", [usage.peak_bytes for usage in own],
                   ("cosign", [usage.peak_bytes for usage in cosign], 1 / 5), show=show_bytes)


def review_with(references: list[str]) -> bytes:
    """The usual Pod's review, whose containers take the images in turn."""
    review = read_review(POD_REVIEW)
    spec = review["request"]["object"]["spec"]
    for number, container in enumerate(spec["containers"] + spec.get("initContainers", [])):
        container["image"] = references[number % len(references)]
    return compact(review)


def pinned_references(response: Object) -> list[str]:
    return [operation["value"] for operation in patch_of(response)] if "patch" in response else []


def start_verifier(servers: Servers, images: Any, path: str) -> Server:
    server = servers.usher(path, "--pack", "verify-images", *images.registry.flags,
                           f"--set=verify-images.images={images.registry.host}/*",
                           f"--set=verify-images.key={images.key.read_text()}",
                           "--set=verify-images.ignoreTlog=true")
    verify(server, POD_REVIEW, is_allowed)
    return server


def compare_reviews(folder: Path, servers: Servers, images: Any, report: Report) -> None:
    three = [images.registry.copy(images.signed(layout)) for layout in (*LAYOUTS, "bundle")]
    tagged, pinned = folder / "tagged.json", folder / "pinned.json"
    tagged.write_bytes(review_with([str(image) for image in three]))
    pinned.write_bytes(review_with([image.pinned for image in three]))
    validator = start_verifier(servers, images, "/validate")
    refusal = validator.post(review_with([images.unsigned().pinned])).json["response"]
    require(not refusal["allowed"], "usher, for an unsigned image,", refusal)

    def pins_all(response: Object) -> bool:
        return sorted(pinned_references(response)) == sorted(image.pinned for image in three)

    pinning, plain, verifying = map(cpu_of, contest([
        Load(start_verifier(servers, images, "/mutate"), tagged, pins_all),
        Load(servers.usher_pod_rules(), POD_REVIEW, is_allowed),
        Load(validator, pinned, is_allowed)], REVIEW_ROUNDS, SECONDS))
    report.compare("CPU per review, verifying three cached images", verifying,
                   ("ten pod rules", plain, 3))
    report.compare("CPU per review, pinning them", pinning, ("ten pod rules", plain, 3))


def count_requests(servers: Servers, images: Any, pods: int) -> int:
    """The registry's requests while that many pods of one new image are admitted at once."""
    server = start_verifier(servers, images, "/validate")
    image = images.registry.copy(images.signed("bundle"))
    tagged, pinned = review_with([str(image)]), review_with([image.pinned])
    together = Barrier(pods)

    def admit(_: int) -> None:
        with contextlib.closing(Client(server.port, servers.ca.cert)) as client:
            client.request("GET", "/healthz")
            together.wait()
            mutated = client.request("POST", "/mutate", tagged).json["response"]
            validated = client.request("POST", "/validate", pinned).json["response"]
        require(set(pinned_references(mutated)) == {image.pinned} and is_allowed(validated),
                "usher, for a new image,", [mutated, validated])

    before = len(images.registry.usher_requests())
    with ThreadPoolExecutor(pods) as pool:
        list(pool.map(admit, range(pods)))
    return len(images.registry.usher_requests()) - before


def run(folder: Path, report: Report) -> None:
    if not is_isolated():
        sys.exit("bench: the part `images` needs a network namespace, and so user namespaces")
    with Registry(folder) as registry, Servers(folder) as servers:
        images = SharedImages(registry, Cosign(folder))
        for layout in LAYOUTS:
            compare_commands(folder, images, layout, report)
        compare_reviews(folder, servers, images, report)
        many, one = (count_requests(servers, images, pods) for pods in (PODS_AT_ONCE, 1))
        report.compare(f"Registry requests for {PODS_AT_ONCE} pods of a new image at once", [many],
                       ("one pod", [one], 1), show="{:.0f}".format)
