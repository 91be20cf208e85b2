#!/bin/sh
# The Python SDK of the Agent Client Protocol.
exec "$(dirname "$0")/pinned" pip acp-client agent-client-protocol==1.1.0
