#!/usr/bin/env bash
# The Python SDK of the Agent Client Protocol.
set -euo pipefail

venv=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/acp-client
package=agent-client-protocol==1.1.0

[[ -f $venv/installed && $(<"$venv/installed") == "$package" ]] && exit 0
python3 -m venv --clear "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check "$package"
echo "$package" >"$venv/installed"
