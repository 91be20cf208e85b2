#!/bin/sh
# Codex.
exec "$(dirname "$0")/pinned" npm codex @openai/codex@0.177.3
