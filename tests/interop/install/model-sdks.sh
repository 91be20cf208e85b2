#!/usr/bin/env bash
# OpenAI's and Anthropic's own SDKs, whose types Grinta's requests are checked against.
set -euo pipefail

venv=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/model-sdks
packages=(openai==3.76.1 anthropic==2.25.0 pydantic==2.14.4 jsonschema==4.26.0)

[[ -f $venv/installed && $(<"$venv/installed") == "${packages[*]}" ]] && exit 0
python3 -m venv --clear "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "${packages[@]}"
echo "${packages[*]}" >"$venv/installed"
