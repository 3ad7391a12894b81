# What the scripts share: installing what is missing, and building. Sourced, not run.
# shellcheck shell=bash disable=SC2034  # the scripts use the variables

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/usher
kubernetes_release=1.34
cosign_release=3.0.4
build_packages=(g++ cmake ninja-build pkg-config libssl-dev libuv1-dev libre2-dev libyaml-dev
  zlib1g-dev)

# The Debian packages are for the system's Python, which need not be the first on PATH.
python=/usr/bin/python3
command -v dpkg-query >/dev/null || python=python3

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@"; exit 2; }
have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the script.
usage() { sed -n '2,/^$/s/^# \?//p' "$0"; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    say "there is no sudo; as root, run: $*"
    return 1
  fi
}

# Runs a command under a lock, because apt fails instead of waiting while another script uses it.
with_apt() {
  mkdir -p "$root/build"
  (flock 9 && "$@") 9>"$root/build/apt.lock"
}

# Runs `apt-get update`, at most once an hour.
update_package_lists() {
  local stamp=$root/build/package-lists-updated
  [[ -z $(find "$stamp" -mmin -60 2>/dev/null) ]] || return 0
  if as_root apt-get update -qq >&2; then
    touch "$stamp"
  else
    say "could not update the package lists; trying with those at hand"
  fi
}

install_packages() {
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}

need_packages() {
  if ! have dpkg-query; then
    say "this is not Debian or Ubuntu; going on as if you had the equivalents of: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  with_apt install_packages "${missing[@]}" || die "could not install ${missing[*]}"
}

# unpack_packages FOLDER PACKAGE... For packages whose installation would start a system service.
unpack_packages() {
  local file
  say "unpacking ${*:2} into $1"
  update_package_lists
  mkdir -p "$1"
  (cd "$1" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}" &&
    for file in *.deb; do dpkg-deb -x "$file" . && rm "$file" || exit; done) >&2
}

# install_from_conda_forge FOLDER PACKAGE...
install_from_conda_forge() {
  local manager
  if ! manager=$(command -v micromamba || command -v conda); then
    say "with micromamba or conda on PATH, this would install conda-forge's ${*:2}"
    return 1
  fi
  say "installing conda-forge's ${*:2} into $1"
  "$manager" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
    "${@:2}" >&2
}

is_api_server() { [[ $("$1" --version 2>/dev/null) == *" v$kubernetes_release."* ]]; }

install_kubernetes() {
  install_from_conda_forge "$1" "kubernetes-server=$kubernetes_release" \
    "kubernetes-client=$kubernetes_release" kubernetes-helm
}

# Finds or installs etcd, kube-apiserver and kubectl, and points the tests at them. If one of them
# cannot be installed, each test that needs it is skipped, and says why.
need_kubernetes() {
  local own=$cache/kubernetes-$kubernetes_release server
  export PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:$cache/etcd/usr/bin
  have etcd || { have apt-get && with_apt unpack_packages "$cache/etcd" etcd-server; } ||
    say "could not get etcd"
  if server=$(command -v kube-apiserver) && is_api_server "$server" && have kubectl; then
    export KUBEBUILDER_ASSETS=${server%/*}
  elif is_api_server "$own/bin/kube-apiserver" || install_kubernetes "$own"; then
    export KUBEBUILDER_ASSETS=$own/bin
  else
    say "could not get kube-apiserver $kubernetes_release and kubectl"
  fi
}

# Installs cosign and a registry where the tests look for them. A test that lacks one is skipped.
need_image_tools() {
  local own=$cache/cosign-$cosign_release
  [[ -x $own/bin/cosign ]] || install_from_conda_forge "$own" "cosign=$cosign_release" ||
    say "could not get cosign $cosign_release"
  have docker-registry || [[ -x $cache/registry/usr/bin/docker-registry ]] ||
    { have apt-get && with_apt unpack_packages "$cache/registry" docker-registry; } ||
    say "could not get docker-registry"
}

# configure FOLDER [CMAKE OPTION...]. Quiet unless it fails.
configure() {
  local output
  output=$(cmake -S "$root" -B "$1" -G Ninja "${@:2}" 2>&1) || die "cmake failed:"$'\n'"$output"
}

# compile FOLDER [TARGET...]. Prints progress lines only to a terminal.
compile() {
  if [[ -t 2 ]]; then
    ninja -C "$1" -j "$(nproc)" "${@:2}" >&2
  else
    say "building in ${1#"$root"/}"
    ninja -C "$1" -j "$(nproc)" "${@:2}" |
      sed -E '/^(\[[0-9]+\/[0-9]+\]|ninja: (Entering|no work))/d' >&2
  fi
}

# Runs the function `part_NAME` for each name, even after one has failed, and lists the failures.
run_parts() {
  local part failed=() status start
  for part; do
    say "== $part"
    start=$SECONDS
    # Not in an `if`, which would switch `set -e` off inside the part.
    set +e
    (set -e; "part_$part")
    status=$?
    set -e
    ((status == 0)) || failed+=("$part")
    say "== $part took $((SECONDS - start)) s"
  done
  ((${#failed[@]} == 0)) || { say "FAILED: ${failed[*]}"; return 1; }
}

# Builds usher, optimised; arguments are CMake options. Scripts that run at once take turns.
# shellcheck disable=SC2120  # most callers have none
build_release() { build_release_target usher "$@"; }

build_release_target() (
  need_packages "${build_packages[@]}"
  mkdir -p "$root/build/release"
  exec 9>"$root/build/release/lock"
  flock 9
  configure "$root/build/release" -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$root/build" "${@:2}"
  compile "$root/build/release" "$1"
)

# Builds build/usher-static.
# The linker warns that some functions of glibc load modules, which src/cli/standalone.c prevents.
build_static() {
  local output
  build_release
  # A newer OpenSSL is built with compression, but its package does not bring that archive.
  [[ $(pkg-config --static --libs openssl) != *-lzstd* ]] || need_packages libzstd-dev
  output=$(build_release_target usher-static 2>&1) ||
    die "the static link failed:"$'\n'"$output"
}
