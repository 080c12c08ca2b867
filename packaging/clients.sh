#!/usr/bin/env bash
# Usage: clients.sh FOLDER. Leaves the Python client's wheel and the Node client's package there.
set -euo pipefail
out=$(realpath "$1")
cd "$(dirname "$0")/.."

# Both tools work in the folder that they pack, so they get a copy.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r clients/python clients/node "$copy"
cp LICENSE "$copy/python"
cp LICENSE "$copy/node"

"${SLUICE_PYTHON:-/usr/bin/python3}" -m pip wheel --quiet --no-index --no-deps \
  --no-build-isolation --wheel-dir "$out" "$copy/python"
npm pack --silent --pack-destination "$out" "$copy/node"
