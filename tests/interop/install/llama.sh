#!/usr/bin/env bash
# Installs llama.cpp, and two small models in the format that it reads. Needs micromamba and python3.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/llama
mkdir -p "$root"

if [ ! -e "$root/server/installed-9222" ]; then
    rm -rf "$root/server"
    micromamba create --quiet --yes --prefix "$root/server" --channel conda-forge 'llama.cpp=9222=cpu*'
    touch "$root/server/installed-9222"
fi

# Writes the model of the Hugging Face repository $2 to $1.gguf, unless that is there.
convert() {
    [ -e "$root/$1.gguf" ] && return
    python3 -m venv "$root/converter"
    "$root/converter/bin/pip" install --quiet --disable-pip-version-check --no-compile \
        gguf==0.19.0 huggingface_hub==2.8.0 ml_dtypes==0.7.0 numpy==2.4.6 safetensors==0.8.0
    "$root/converter/bin/python" "$here/llama/convert.py" "$2" "$root/$1.partial"
    mv "$root/$1.partial" "$root/$1.gguf"
}

convert smol HuggingFaceTB/SmolLM2-135M-Instruct
convert granite ibm-granite/granite-4.0-350m
rm -rf "$root/converter"
