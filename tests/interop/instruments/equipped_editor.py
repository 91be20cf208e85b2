"""An editor made of the Agent Client Protocol's Python SDK that brings MCP servers and chooses a model.

Its arguments are Grinta's program, the program of a server on stdio and the URL of one on HTTP. It prints what it saw.
"""

import asyncio
import json
import os
import sys

import acp
from acp.schema import EnvVariable, HttpHeader, HttpMcpServer, McpServerStdio, TextContentBlock


class Editor:
    def __init__(self):
        self.diffs = []
        self.context = None

    async def session_update(self, session_id, update, **_):
        if update.session_update == "tool_call_update":
            diffs = [part for part in update.content or [] if part.type == "diff"]
            self.diffs += [[diff.path, diff.old_text, diff.new_text] for diff in diffs]
        elif update.session_update == "usage_update":
            self.context = update.size


def model_option(response):
    return next(option for option in response.config_options if option.category == "model")


async def main():
    grinta, program, url = sys.argv[1:]
    servers = [
        McpServerStdio(name="local", command=program, args=["stdio"], env=[EnvVariable(name="TINT", value="ochre")]),
        HttpMcpServer(type="http", name="web", url=url, headers=[HttpHeader(name="X-Editor", value="test")]),
    ]
    editor = Editor()
    async with acp.spawn_agent_process(editor, grinta, "acp", env=os.environ) as (agent, _):
        hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        created = await agent.new_session(cwd=os.getcwd(), mcp_servers=servers)
        option = model_option(created)
        [other] = [choice.value for choice in option.options if choice.value != option.current_value]
        changed = await agent.set_config_option(config_id=option.id, session_id=created.session_id, value=other)
        prompt = [TextContentBlock(type="text", text="the task")]
        ends = [await agent.prompt(session_id=created.session_id, prompt=prompt) for _ in range(2)]

    seen = {
        "http": hello.agent_capabilities.mcp_capabilities.http,
        "model": model_option(changed).current_value,
        "diffs": editor.diffs,
        "context": editor.context,
        "ends": [[end.stop_reason, end.usage.output_tokens] for end in ends],
    }
    print(json.dumps(seen))


asyncio.run(main())
