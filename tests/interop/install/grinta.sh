#!/usr/bin/env bash
# Grinta itself, by `cargo install` from a path and from a git URL.
#
# This runs before the suites, not in one, because it replaces the binaries that they use. The dev
# profile lets it reuse the dependencies that the tests have built.
set -euo pipefail
cd "$(dirname "$0")/../../.."

root=${GRINTA_INTEROP_DIR:-$HOME/.cache/grinta-interop}/grinta
target=${CARGO_TARGET_DIR:-$PWD/target}

# The working tree as one commit. With fixed dates, the same tree is the same commit, and cargo keeps one checkout.
rm -rf "$root/repository"
git init --quiet --bare "$root/repository"
snapshot=(git --git-dir "$root/repository" --work-tree . -c user.name=test -c user.email=test@localhost)
"${snapshot[@]}" add --all
GIT_AUTHOR_DATE="@0 +0000" GIT_COMMITTER_DATE="@0 +0000" \
  "${snapshot[@]}" commit --quiet --no-gpg-sign --no-verify --message "The working tree"

recipe="$("${snapshot[@]}" rev-parse HEAD) $(rustc --version)"
[ "$(cat "$root/installed" 2>/dev/null)" = "$recipe" ] && exit
rm -rf "$root"/{installed,from-path,from-git}

install=(cargo install --locked --debug --force)
"${install[@]}" --target-dir "$target" --root "$root/from-path" --path .

# With only the dependencies at hand, this project's crates are really built from the git checkout.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tests/interop/copy-dependencies "$scratch"
"${install[@]}" --target-dir "$scratch" --root "$root/from-git" --git "file://$root/repository" grinta
echo "$recipe" >"$root/installed"
