#!/usr/bin/env bash
# Leaves BUILD/NAME.tar.gz. The FILEs belong to the libraries that are linked in.
# Usage: tarball.sh BUILD NAME FILE...
set -euo pipefail
build=$1 name=$2
shift 2

if ! command -v dpkg-query >/dev/null; then
  echo "The tarball takes its libraries' copyright notices from dpkg. Build it on Debian 12." >&2
  exit 1
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cmake --install "$build" --component tarball --prefix "$stage/$name" --strip >/dev/null

notices=$stage/$name/share/doc/sluice/third-party
mkdir "$notices"
# The packages of one source share a notice.
# shellcheck disable=SC2016
realpath "$@" | xargs -d '\n' dpkg-query --search | cut -d: -f1 |
  xargs dpkg-query --show --showformat '${source:Package} ${source:Version} ${Package}\n' |
  sort --unique --key=1,1 |
  while read -r library version package; do
    cp "/usr/share/doc/$package/copyright" "$notices/$library.copyright"
    echo "$library $version"
  done >"$notices/versions.txt"
# The notices refer to the texts in this folder.
cp -RL /usr/share/common-licenses "$notices/"

# Root unpacks it, and must not hand /usr/local to whoever has the builder's id.
tar --create --gzip --file "$build/$name.tar.gz" --directory "$stage" --sort=name \
  --owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX "$name"
echo "Packed $build/$name.tar.gz"
