#!/bin/sh
# OpenAI's and Anthropic's own SDKs, whose types Grinta's requests are checked against.
exec "$(dirname "$0")/pinned" pip model-sdks --no-compile \
  openai==3.76.1 anthropic==2.25.0 pydantic==2.14.4 jsonschema==4.26.0
