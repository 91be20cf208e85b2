#!/bin/sh
# OpenCode.
exec "$(dirname "$0")/pinned" npm opencode opencode-ai@1.19.5
