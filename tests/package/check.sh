#!/usr/bin/env bash
# Installs the given build, then builds and runs a user's project against the installation.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cmake --install "$1" --prefix "$folder/prefix"
cmake -S "$(dirname "$0")" -B "$folder/build" -G Ninja -DCMAKE_PREFIX_PATH="$folder/prefix"
cmake --build "$folder/build"
"$folder/build/user" | grep 'denied'
"$folder/prefix/bin/sluice" --version
