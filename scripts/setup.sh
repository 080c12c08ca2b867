# Shared by ./run and .ci/run: installing packages and building.
# shellcheck shell=bash disable=SC2034

BUILD_PACKAGES=(g++ cmake ninja-build pkgconf tzdata curl libboost1.81-dev libboost-json1.81-dev
  libboost-url1.81-dev libabsl-dev libcli11-dev libfmt-dev libhiredis-dev libre2-dev libspdlog-dev
  libssl-dev libyaml-cpp-dev libgrpc++-dev libprotobuf-dev protobuf-compiler-grpc
  libutf8proc-dev libzstd-dev zlib1g-dev)
CLIENT_PACKAGES=(python3-pip python3-setuptools python3-wheel)
TEST_PACKAGES=(libgtest-dev libgmock-dev redis-server openssl nginx-light caddy chromium python3
  git file dpkg-dev zstd jq "${CLIENT_PACKAGES[@]}" python3-venv python3-pytest python3-httpx
  python3-fastapi python3-uvicorn python3-flask)
LAST_RELEASE=0ee577f
# What that release needs beyond BUILD_PACKAGES.
LAST_RELEASE_PACKAGES=(prometheus-cpp-dev)
# Where Debian puts nginx.
PATH=$PATH:/usr/sbin

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "This needs root, and there is no sudo. Run as root: $*" >&2
    exit 1
  fi
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. The build needs the like of: $*" >&2
    return
  fi
  local missing=() package
  for package in "$@"; do
    # Later releases have a newer Boost, under names without the version.
    if [[ $package == libboost*1.81-dev ]] && ! grep -q '^12\.' /etc/debian_version; then
      package=${package/1.81/}
    fi
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing missing packages: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}"
}

# Installs packages into build/tools/FIRST_PACKAGE.
install_from_conda_forge() {
  local folder="$PWD/build/tools/$1"
  [[ -e $folder/installed ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "$1 comes from conda-forge: install micromamba first." >&2
    exit 1
  fi
  echo "Installing $* from conda-forge into $folder"
  micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$@"
  touch "$folder/installed"
}

install_npm() { command -v npm >/dev/null || install_packages nodejs npm; }

# Installs the npm packages that a folder's lock file names.
install_from_npm() {
  [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] && return
  install_npm
  echo "Installing npm packages into $1/node_modules"
  npm ci --prefix "$1" --silent --no-audit --no-fund --ignore-scripts
}

build() {
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build --preset "$1" --parallel "$(nproc)" "${@:2}"
}

# Builds targets of the last release, from this repository's history, in build/tools/last-release.
build_last_release() {
  local folder="$PWD/build/tools/last-release"
  install_packages "${LAST_RELEASE_PACKAGES[@]}"
  if [[ ! -e $folder/$LAST_RELEASE ]]; then
    rm -rf "$folder"
    mkdir -p "$folder/source"
    git archive "$LAST_RELEASE" | tar -x -C "$folder/source"
    touch "$folder/$LAST_RELEASE"
  fi
  cmake -S cmake/last_release -B "$folder" -G Ninja --log-level=WARNING \
    -D CMAKE_BUILD_TYPE=Release -D CMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" >/dev/null
  cmake --build "$folder" --parallel "$(nproc)" --target "$@"
}
