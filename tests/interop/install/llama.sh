#!/usr/bin/env bash
# Installs llama.cpp, and SmolLM2-135M-Instruct in the format that it reads. Needs micromamba and python3.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/llama
mkdir -p "$root"

if [ ! -e "$root/server/installed-9222" ]; then
    rm -rf "$root/server"
    micromamba create --quiet --yes --prefix "$root/server" --channel conda-forge 'llama.cpp=9222=cpu*'
    touch "$root/server/installed-9222"
fi

if [ ! -e "$root/smol.gguf" ]; then
    python3 -m venv "$root/converter"
    "$root/converter/bin/pip" install --quiet --disable-pip-version-check \
        gguf==0.19.0 huggingface_hub==2.8.0 ml_dtypes==0.7.0 numpy==2.4.6 safetensors==0.8.0
    "$root/converter/bin/python" "$here/llama/convert.py" "$root/smol.partial"
    mv "$root/smol.partial" "$root/smol.gguf"
    rm -rf "$root/converter"
fi
