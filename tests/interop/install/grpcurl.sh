#!/usr/bin/env bash
# grpcurl and jq, for the shell example of the API. Needs micromamba.
set -euo pipefail

prefix=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/grpcurl
packages=(grpcurl=1.9.3 jq=1.8.1)

[[ -f $prefix/installed && $(<"$prefix/installed") == "${packages[*]}" ]] && exit 0
rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$prefix/installed"
