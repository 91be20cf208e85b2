#!/bin/sh
# Gemini CLI.
exec "$(dirname "$0")/pinned" npm gemini @google/gemini-cli@0.72.0
