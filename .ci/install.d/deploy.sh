#!/usr/bin/env bash
# What tests/observe and tests/deploy need: Prometheus, Chromium, Helm, Compose, a Kubernetes API server and a way
# to run the image. SeaweedFS is the S3 server of tests/state. strace and pgrep watch Ray's processes.
set -euo pipefail

TOOLS=/opt/logitd-tools
STAND_IN=localhost/logitd-stand-in-base

has() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo env "PATH=$PATH" "$@"; fi; }
docker_answers() { timeout 20 docker info >/dev/null 2>&1; }

install_packages() {
    local absent=()
    for package in "$@"; do
        has "$package" || [ -x "/usr/sbin/$package" ] || absent+=("$package")
    done
    [ ${#absent[@]} = 0 ] && return
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${absent[@]}"
}

install_from_conda_forge() {
    local programs=(helm docker-compose kube-apiserver etcd weed) absent=()
    for program in "${programs[@]}"; do
        has "$program" || absent+=("$TOOLS/bin/$program")
    done
    [ ${#absent[@]} = 0 ] && return
    has micromamba || { echo "Install ${programs[*]}, or micromamba to fetch them." >&2; exit 1; }
    as_root micromamba create --quiet --yes --prefix $TOOLS --channel conda-forge \
        kubernetes-helm docker-compose kubernetes-server etcd seaweedfs
    as_root ln -sf "${absent[@]}" /usr/local/bin/
}

# With no Docker engine the image is built on a local Debian with Python, in place of the official one.
build_stand_in_base() {
    podman image exists $STAND_IN && return
    local root bundle=/etc/ssl/certs/ca-certificates.crt
    root=$(mktemp -d)
    chmod 755 "$root"
    as_root debootstrap --variant=minbase --include=python3-venv,python-is-python3 bookworm "$root" >/dev/null
    as_root cp $bundle "$root$bundle"
    as_root tar -C "$root" --exclude='./var/cache/apt/*' --exclude='./var/lib/apt/*' -c . |
        podman import --quiet --change "ENV PIP_CERT=$bundle" --change "ENV PATH=/usr/sbin:/usr/bin" - $STAND_IN
    as_root rm -rf --one-file-system "$root"
}

install_from_conda_forge &
tools=$!
has pgrep || install_packages procps
install_packages strace
if docker_answers; then
    install_packages prometheus chromium
else
    install_packages prometheus chromium buildah podman runc debootstrap
    build_stand_in_base
fi
wait $tools
