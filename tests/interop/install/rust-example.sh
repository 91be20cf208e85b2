#!/usr/bin/env bash
# The Rust example of the API, and that of the last release, both built on this checkout's grinta-proto.
set -euo pipefail
cd "$(dirname "$0")/../../.."

# Cargo finds examples only inside a package, and a package of its own would build the dependencies again.
released=proto/examples/released_session.rs
trap 'rm -f "$released"' EXIT
git show "$(cat tests/interop/install/release-commit):proto/examples/session.rs" >"$released"
# With the same time at each run, cargo builds it only once.
touch --reference tests/interop/install/release-commit "$released"

cargo build --locked --workspace --example session --example released_session
install -D -t "${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/rust-example" \
  "${CARGO_TARGET_DIR:-target}"/debug/examples/{session,released_session}
