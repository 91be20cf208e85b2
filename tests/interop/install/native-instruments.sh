#!/bin/sh
# A GDB that speaks DAP (14 or later), and the shell and editor that the terminal is tested with.
exec "$(dirname "$0")/pinned" conda native-instruments gdb=18.1 zsh=5.9 nano=8
