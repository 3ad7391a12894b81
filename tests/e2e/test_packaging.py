"""What is shipped: the image, the .deb and `cmake --install`, all of the optimised build."""

import gzip
import hashlib
import io
import json
import os
import re
import socket
import subprocess
import tarfile
import zoneinfo
from datetime import datetime, timezone
from pathlib import Path

import pytest

from support.certs import make_ca, make_leaf
from support.https import Client
from support.system import (PATIENCE, ROOT, Process, environment, find_tool, free_port,
                            unavailable)
from support.usher import patch_of, release_binary

USER = "65532:65532"
SIZE_LIMIT = 10_000_000
# A script may have to build the optimised binary first.
BUILD_PATIENCE = 900


def run(*command, status=0, timeout=PATIENCE, env=None, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            timeout=timeout, env=environment(**(env or {})), **options)
    assert result.returncode == status, result.stderr
    return result


def script(name, *args, **options):
    find_tool("dpkg")
    return run(ROOT / "scripts" / name, *args, timeout=BUILD_PATIENCE, **options)


def expect_review_answered(command, folder, seen_as=None):
    """Serves with a certificate put in `folder`, which the command knows as `seen_as`."""
    ca, port, inside = make_ca(folder), free_port(), seen_as or folder
    make_leaf(folder, ca).key.chmod(0o644)
    server = Process([*command, "serve", "--pack", "argo-ttl", "--port", port, "--tls-cert",
                      f"{inside}/tls.crt", "--tls-key", f"{inside}/tls.key"], folder / "log")
    client = Client(port, ca.cert)
    try:
        server.wait_until(lambda: client.answers("/readyz"), "it was ready")
        review = (ROOT / "examples/argo-ttl/review.json").read_text()
        assert {"op": "add", "path": "/spec/ttlSecondsAfterFinished", "value": 86400} in patch_of(
            client.request("POST", "/mutate", review).json["response"])
    finally:
        client.close()
        status = server.stop()
    assert status == 0, server.log


class Image:
    """Reads an archive as a runtime would, and checks each digest and size on the way."""

    def __init__(self, path, *args, **options):
        self.path = path
        self.digest = script("image", "--output", path, *args, **options).stdout.strip()
        with tarfile.open(path) as archive:
            self.files = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
        [self.entry] = json.loads(self.files["index.json"])["manifests"]
        manifest = json.loads(self.blob(self.entry))
        self.config = json.loads(self.blob(manifest["config"]))
        [self.layer] = (gzip.decompress(self.blob(layer)) for layer in manifest["layers"])
        assert self.config["rootfs"]["diff_ids"] == [self.digest_of(self.layer)]
        assert self.digest == self.entry["digest"]

    @staticmethod
    def digest_of(data):
        return "sha256:" + hashlib.sha256(data).hexdigest()

    def blob(self, descriptor):
        data = self.files["blobs/" + descriptor["digest"].replace(":", "/")]
        assert (self.digest_of(data), len(data)) == (descriptor["digest"], descriptor["size"])
        return data


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image") / "usher.tar")


@pytest.fixture
def rootfs(image, tmp_path):
    folder = tmp_path / "rootfs"
    folder.mkdir()
    folder.chmod(0o755)
    subprocess.run(["tar", "-xp", "-C", folder], input=image.layer, check=True)
    return folder


@pytest.fixture
def entrypoint(image, rootfs):
    """The command that runs the image's entrypoint as its user, with no other file in sight."""
    config = image.config["config"]
    uid, gid = config["User"].split(":")
    if os.geteuid() == 0:
        return [find_tool("chroot"), f"--userspec={uid}:{gid}", "--groups=", rootfs,
                *config["Entrypoint"]]
    enter = [find_tool("unshare"), f"--map-user={uid}", f"--map-group={gid}"]
    if subprocess.run([*enter, "--root=/", "true"], capture_output=True).returncode:
        unavailable("running the image needs root or user namespaces")
    return [*enter, f"--root={rootfs}", *config["Entrypoint"]]


def test_the_image_is_small(image):
    assert image.path.stat().st_size < SIZE_LIMIT
    # OpenSSL 3.0 is what the Dockerfile's builder has. A later OpenSSL alone adds 3 MB.
    if run("pkg-config", "--modversion", "openssl").stdout.startswith("3.0."):
        assert len(image.layer) < SIZE_LIMIT


def test_the_user_of_the_image_can_change_nothing(image):
    assert image.config["config"]["User"] == USER
    with tarfile.open(fileobj=io.BytesIO(image.layer)) as layer:
        assert {(m.uid, m.gid, m.mode) for m in layer} == {(0, 0, 0o644), (0, 0, 0o755)}
        assert [m.name for m in layer if m.mode == 0o755 and not m.isdir()] == ["usher"]


def test_the_image_answers_a_review(entrypoint, rootfs):
    (rootfs / "tls").mkdir()
    expect_review_answered(entrypoint, rootfs / "tls", seen_as="/tls")


@pytest.mark.parametrize("name, same_as", [
    ("Europe/Paris", "Europe/Paris"),
    ("Australia/Lord_Howe", "Australia/Lord_Howe"),
    ("US/Pacific", "America/Los_Angeles"),
])
def test_the_image_knows_time_zones(entrypoint, name, same_as):
    moments = [datetime(year, month, 1, 12, tzinfo=timezone.utc)
               for year in (1975, 2025, 2060) for month in (1, 7)]
    texts = json.dumps([moment.isoformat() for moment in moments])
    hours = run(*entrypoint, "eval", f"{texts}.map(t, timestamp(t).getHours('{name}'))").stdout
    assert json.loads(hours) == [m.astimezone(zoneinfo.ZoneInfo(same_as)).hour for m in moments]


def test_the_image_trusts_the_public_roots_and_none_of_this_machine(rootfs):
    def certificates(*paths):
        return {found for path in paths
                for found in re.findall(r"(?s)-----BEGIN.*?END CERTIFICATE", path.read_text())}

    held = certificates(rootfs / "etc/ssl/certs/ca-certificates.crt")
    assert len(held) > 100
    assert held == certificates(*Path("/usr/share/ca-certificates/mozilla").iterdir())


def test_the_static_binary_finds_hosts_whatever_modules_the_system_names(entrypoint, rootfs):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        server = f"https://api.usher.test:{listener.getsockname()[1]}"
        for name, text in {
            "hosts": "127.0.0.1 api.usher.test\n",
            "nsswitch.conf": "hosts: absent [UNAVAIL=return] files\n",
            "openssl.cnf": "config_diagnostics = 1\nopenssl_conf = init\n[init]\nproviders = all\n"
                           "[all]\nabsent = absent\n[absent]\nactivate = 1\n",
            "kubeconfig": json.dumps({
                "current-context": "c", "clusters": [{"name": "c", "cluster": {"server": server}}],
                "contexts": [{"name": "c", "context": {"cluster": "c"}}]}),
        }.items():
            (rootfs / "etc" / name).write_text(text)
        client = Process([*entrypoint, "uninstall", "--yes", "--kubeconfig", "/etc/kubeconfig"],
                         rootfs / "log", environment(OPENSSL_CONF="/etc/openssl.cnf"))
        try:
            with listener.accept()[0] as connection:
                assert b"api.usher.test" in connection.recv(4096), "no TLS hello with that name"
        finally:
            client.stop()


def read_hardened(binary):
    parts = ["--segments", "--dynamic", "--dyn-syms"]
    elf = run(find_tool("readelf"), "--wide", *parts, binary).stdout
    assert "GNU_RELRO" in elf and "BIND_NOW" in elf and re.search(r"Flags: NOW PIE", elf)
    assert re.search(r"GNU_STACK.* RW ", elf) and "TEXTREL" not in elf
    return elf


# Functions that code calls only if it was compiled with stack protection and _FORTIFY_SOURCE.
CHECKED_CALLS = ["__stack_chk_fail", "__snprintf_chk", "__vsnprintf_chk"]


def test_the_release_binary_is_hardened():
    elf = read_hardened(release_binary())
    assert all(f" {name}@" in elf for name in CHECKED_CALLS)


def test_the_static_binary_is_hardened(rootfs):
    elf = read_hardened(rootfs / "usher")
    assert "INTERP" not in elf and "NEEDED" not in elf
    # The binary is stripped, and glibc has those functions anyway. So check its object files.
    archive = ROOT / "build/release/libusher_core.a"
    assert f"{archive.name}(arena.c.o)" in (archive.parent / "usher-static.map").read_text()
    called = run(find_tool("nm"), "--undefined-only", archive).stdout.split()
    assert set(CHECKED_CALLS) <= set(called)


def test_the_image_has_the_licence_of_all_that_it_holds(rootfs):
    doc = rootfs / "usr/share/doc"
    packages = re.findall(r"^(\S+): ", (doc / "usher/PACKAGES").read_text(), re.MULTILINE)
    assert {"libc6-dev", "libssl-dev", "libuv1-dev", "libre2-dev", "libyaml-dev", "zlib1g-dev",
            "tzdata", "ca-certificates"} <= set(packages)
    for path in ("common-licenses/LGPL-2.1", *(f"doc/{name}/copyright" for name in packages)):
        plain, packed = (rootfs / "usr/share" / f"{path}{suffix}" for suffix in ("", ".gz"))
        held = plain.read_bytes() if plain.exists() else gzip.decompress(packed.read_bytes())
        assert held == Path("/usr/share", path).read_bytes()
    assert (doc / "usher/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_the_image_has_the_same_bytes_whoever_makes_it(image, tmp_path):
    again = Image(tmp_path / "again.tar", umask=0o077, cwd="/", env={"TZ": "Asia/Tokyo"})
    assert again.digest == image.digest and again.path.read_bytes() == image.path.read_bytes()


@pytest.mark.parametrize("transport", ["oci-archive", "docker-archive"])
def test_skopeo_copies_the_image(image, tmp_path, transport):
    run(find_tool("skopeo"), "--insecure-policy", "copy", f"{transport}:{image.path}",
        f"dir:{tmp_path}/copy")
    config = json.loads((tmp_path / "copy/manifest.json").read_text())["config"]
    assert json.loads(image.blob(config)) == image.config


def test_the_image_has_the_name_that_install_asks_for(image, usher):
    [name] = json.loads(image.files["manifest.json"])[0]["RepoTags"]
    assert re.search(rf'image: "?{name}"?\n', usher.run("install", "--print").stdout)
    assert image.entry["annotations"]["io.containerd.image.name"] == name
    assert name.startswith("localhost/usher:")


def test_a_tag_with_a_registry_is_kept(tmp_path):
    tag = "registry.example.com:5000/team/usher:v1"
    assert set(Image(tmp_path / "i.tar", "--tag", tag).entry["annotations"].values()) == {tag}


@pytest.mark.parametrize("words, message", [
    *((f"--tag {tag}", "must be REGISTRY/NAME:TAG")
      for tag in ("usher:1", "team/usher:1", "localhost/usher", 'localhost/a":1')),
    ("--output", "needs a value"),
    ("--rootfs .", "is there already"),
    ("--push", "unknown argument"),
])
def test_the_script_names_a_mistake(words, message):
    assert message in script("image", *words.split(), status=2).stderr


def test_the_dockerfile_describes_the_same_image(image, rootfs, tmp_path):
    text = (ROOT / "deploy/Dockerfile").read_text()
    assert "scripts/image --rootfs /rootfs\n" in text
    last_stage = dict(line.split(" ", 1) for line in text.split("FROM scratch\n")[1].splitlines())
    config = image.config["config"]
    assert last_stage == {"COPY": "--from=build /rootfs /", "USER": config["User"],
                          "WORKDIR": config["WorkingDir"],
                          "ENTRYPOINT": json.dumps(config["Entrypoint"])}
    script("image", "--rootfs", tmp_path / "laid-out")
    run("diff", "--recursive", rootfs, tmp_path / "laid-out")


def test_the_deb_answers_a_review(tmp_path):
    package = script("deb", tmp_path).stdout.strip()
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    for name in ("libc6", "libssl3", "libuv1", "libre2-", "libyaml-0-2", "zlib1g", "tzdata",
                 "ca-certificates"):
        assert name in depends
    tree = tmp_path / "tree"
    run("dpkg-deb", "--raw-extract", package, tree)
    listed = run("md5sum", "--check", "DEBIAN/md5sums", cwd=tree).stdout
    for name in "man1/usher.1.gz", "completions/usher", "vendor-completions/_usher", "copyright":
        assert f"/{name}: OK" in listed
    expect_review_answered([tree / "usr/bin/usher"], tmp_path)


def test_cmake_installs_a_command_and_a_kubectl_plugin(tmp_path):
    script("build")
    run("cmake", "--install", ROOT / "build/release", "--prefix", tmp_path)
    usher = tmp_path / "bin/usher"
    for name, words in {"bash-completion/completions/usher": "completion bash",
                        "zsh/site-functions/_usher": "completion zsh",
                        "fish/vendor_completions.d/usher.fish": "completion fish"}.items():
        assert (tmp_path / "share" / name).read_text() == run(usher, *words.split()).stdout
    assert (tmp_path / "share/man/man1/usher.1").read_text().startswith(".TH USHER 1")
    assert (tmp_path / "share/doc/usher/LICENSE").is_file()
    path = {"PATH": tmp_path / "bin"}
    assert run(find_tool("kubectl"), "usher", "eval", "1 + 1", env=path).stdout == "2\n"
