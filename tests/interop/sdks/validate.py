"""Checks request bodies, one on each line of standard input, against the official SDK's type for them.

Usage: validate.py chat|messages|responses
"""

import importlib
import json
import sys
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import TypeAdapter

TYPES = {
    "chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsStreaming"),
    "messages": ("anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
    "responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsStreaming"),
}


def strict_schema(protocol: str) -> dict[str, Any]:
    """The type as a JSON Schema. It refuses an unknown field, as the services do and pydantic does not."""
    module, name = TYPES[protocol]
    schema = TypeAdapter(getattr(importlib.import_module(module), name)).json_schema()
    for each in [schema, *schema["$defs"].values()]:
        if "properties" in each:
            each.setdefault("additionalProperties", False)
    return schema


def main() -> None:
    validator = Draft202012Validator(strict_schema(sys.argv[1]))
    for line in sys.stdin:
        error = best_match(validator.iter_errors(json.loads(line)))
        print("valid" if error is None else f"invalid at {error.json_path}: {error.message[:500]}")


if __name__ == "__main__":
    main()
