#!/bin/sh
# OpenSSH's client and server, for `grinta --host`.
exec "$(dirname "$0")/pinned" conda openssh openssh=10.5p1
