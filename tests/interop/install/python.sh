#!/bin/sh
# Stock grpcio, and the checkers for the project's Python.
exec "$(dirname "$0")/pinned" pip python --no-compile \
  grpcio==1.86.0 grpcio-tools==1.86.0 grpcio-health-checking==1.86.0 grpcio-reflection==1.86.0 protobuf==7.37.1 \
  ruff==0.17.8 mypy==2.5.0 types-grpcio==1.85.0.20261028 types-protobuf==7.37.0.20261218
