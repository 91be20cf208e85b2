#!/usr/bin/env bash
# The distribution's tools that build and check the package, its unit and its man pages,
# that sign a commit, and that make a file system to freeze.
set -euo pipefail

missing=()
command -v dpkg-shlibdeps >/dev/null || missing+=(dpkg-dev)
command -v systemd-analyze >/dev/null || missing+=(systemd)
command -v groff >/dev/null || missing+=(groff-base)
command -v bindfs >/dev/null || missing+=(bindfs)
command -v gpg >/dev/null || missing+=(gpg)
command -v gpg-agent >/dev/null || missing+=(gpg-agent)
command -v pinentry-curses >/dev/null || missing+=(pinentry-curses)
((${#missing[@]})) || exit 0

if ((EUID)); then
  echo "error: these packages are missing: ${missing[*]}" >&2
  echo "hint: sudo apt-get install ${missing[*]}" >&2
  exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
