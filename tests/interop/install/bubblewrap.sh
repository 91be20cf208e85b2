#!/bin/sh
# Bubblewrap, for the sandbox.
exec "$(dirname "$0")/pinned" conda bubblewrap bubblewrap=0.11.1
