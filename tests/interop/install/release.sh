#!/usr/bin/env bash
# Builds the last release from git, so that the suites can upgrade from its real binaries.
set -euo pipefail
cd "$(dirname "$0")/../../.."

commit=$(cat tests/interop/install/release-commit)
root=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/release
[ "$(cat "$root/commit" 2>/dev/null)" = "$commit" ] && exit 0

if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "error: this clone lacks the release's commit, $commit" >&2
  echo "hint: git fetch --unshallow" >&2
  exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git archive "$commit" | tar -C "$scratch" -x
tests/interop/copy-dependencies "$scratch/target"
(cd "$scratch" && cargo build --locked --bins --target-dir target)

rm -rf "$root"
install -D -t "$root" "$scratch"/target/debug/grinta{,d}
echo "$commit" >"$root/commit"
