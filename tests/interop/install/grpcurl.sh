#!/bin/sh
# grpcurl and jq, for the shell example of the API.
exec "$(dirname "$0")/pinned" conda grpcurl grpcurl=1.9.3 jq=1.8.1
