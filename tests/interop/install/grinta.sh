#!/usr/bin/env bash
# Grinta itself, by `cargo install` from a path and from a git URL.
#
# This runs before the suites, not in one, because it replaces the binaries that they use. The dev
# profile lets it reuse the dependencies that the tests have built.
set -euo pipefail
cd "$(dirname "$0")/../../.."

root=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/grinta
target=${CARGO_TARGET_DIR:-$PWD/target}
install=(cargo install --locked --debug --force)
rm -rf "$root"

"${install[@]}" --target-dir "$target" --root "$root/from-path" --path .

# The working tree as one commit. With fixed dates, the same tree is the same commit, and cargo keeps one checkout.
git init --quiet --bare "$root/repository"
snapshot=(git --git-dir "$root/repository" --work-tree . -c user.name=test -c user.email=test@localhost)
"${snapshot[@]}" add --all
GIT_AUTHOR_DATE="@0 +0000" GIT_COMMITTER_DATE="@0 +0000" \
  "${snapshot[@]}" commit --quiet --no-gpg-sign --no-verify --message "The working tree"

# Cargo never looks at the times of a git checkout, so it would take the crates built above for this
# one's. A copy of the target directory without them keeps the dependencies and really builds the rest.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tar -C "$target" -c --format=posix --exclude=incremental --exclude='*grinta*' --exclude='*runner[-_]core*' debug | tar -C "$scratch" -x
"${install[@]}" --target-dir "$scratch" --root "$root/from-git" --git "file://$root/repository" grinta
