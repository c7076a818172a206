#!/usr/bin/env bash
# Java and Maven, with which the tests fetch and run a real Kafka broker where Docker does not answer.
set -euo pipefail

if command -v java >/dev/null && command -v mvn >/dev/null; then
    exit 0
fi
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update --quiet
"${as_root[@]}" mkdir -p /usr/share/man/man1 # slim images lack it, and Java's package needs it
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends \
    default-jre-headless maven
