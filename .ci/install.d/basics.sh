#!/usr/bin/env bash
# make and a Python that can build a virtual environment; curl, which the walk-through's commands use.
set -euo pipefail

command -v make >/dev/null && command -v curl >/dev/null && python3 -c 'import ensurepip' 2>/dev/null && exit 0
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update --quiet
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet make curl python3-venv
