#!/usr/bin/env bash
# The Rust example of the API, built from this checkout.
set -euo pipefail
cd "$(dirname "$0")/../../.."

cargo build --locked --workspace --example session
install -D "${CARGO_TARGET_DIR:-target}/debug/examples/session" \
  "${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/rust-example/session"
