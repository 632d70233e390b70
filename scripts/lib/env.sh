# shellcheck shell=bash
# Sourced by every script: installs environment.yml if needed and puts it on the path.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Outside the checkout, so that clones share one install and one compiler cache.
CACHE=${SPARK_KUEUE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/spark-kueue}
PREFIX=$CACHE/env

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

find_installer() {
  command -v micromamba || command -v mamba || command -v conda ||
    die "micromamba, mamba or conda must be on the path; it installs everything else.
Get micromamba: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

install_environment() {
  cmp -s "$ROOT/environment.yml" "$PREFIX/.installed" && return
  local installer
  installer=$(find_installer) || exit 1
  say "Installing the compiler, libraries and test cluster into $PREFIX (once, a few minutes)"
  rm -rf "$PREFIX"
  "$installer" env create --yes --prefix "$PREFIX" --file "$ROOT/environment.yml" >&2 ||
    die "could not install environment.yml"
  cp "$ROOT/environment.yml" "$PREFIX/.installed"
}

mkdir -p "$CACHE"
(flock 9 && install_environment) 9>"$CACHE/env.lock" || exit 1

export PATH=$PREFIX/bin:$PATH
CXX="ccache $(uname -m)-conda-linux-gnu-g++"
AR=$(uname -m)-conda-linux-gnu-ar
export CXX AR
export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig:$PREFIX/share/pkgconfig
export CMAKE_PREFIX_PATH=$PREFIX
export CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$ROOT CCACHE_NOHASHDIR=1
export JAVA_HOME=$PREFIX/lib/jvm
export PYTHONDONTWRITEBYTECODE=1
