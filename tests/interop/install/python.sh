#!/usr/bin/env bash
# Stock grpcio, and the checkers for the project's Python.
set -euo pipefail

venv=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/python
packages=(
  grpcio==1.86.0 grpcio-tools==1.86.0 grpcio-health-checking==1.86.0 grpcio-reflection==1.86.0 protobuf==7.37.1
  ruff==0.17.8 mypy==2.5.0 types-grpcio==1.85.0.20261028 types-protobuf==7.37.0.20261218
)

[[ -f $venv/installed && $(<"$venv/installed") == "${packages[*]}" ]] && exit 0
python3 -m venv --clear "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "${packages[@]}"
echo "${packages[*]}" >"$venv/installed"
