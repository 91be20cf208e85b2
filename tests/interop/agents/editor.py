"""An editor made of the Agent Client Protocol's Python SDK, which checks every message against the schema.

It prompts, closes while a permission request is open, comes back with session/load, and prints what it saw.
"""

import asyncio
import json
import os
import sys

import acp
from acp.schema import AllowedOutcome, RequestPermissionResponse, TextContentBlock


class Editor:
    def __init__(self, allows):
        self.allows = allows
        self.seen = []
        self.asked = asyncio.Event()
        self.finished = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        kind = update.session_update
        if kind.endswith("_chunk"):
            if self.seen and self.seen[-1].startswith(kind):
                self.seen[-1] += update.content.text
            else:
                self.seen.append(f"{kind} {update.content.text}")
        elif kind == "tool_call":
            self.seen.append(f"{update.kind} {update.title}")
        elif kind == "tool_call_update" and update.status in ("completed", "failed"):
            self.seen.append(update.status)
        if self.seen and self.seen[-1].endswith("Done."):
            self.finished.set()

    async def request_permission(self, session_id, tool_call, options, **_):
        self.seen.append(f"permission {tool_call.title}")
        self.asked.set()
        if not self.allows:
            await asyncio.Future()
        once = next(option for option in options if option.kind == "allow_once")
        return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=once.option_id))


def text(words):
    return TextContentBlock(type="text", text=words)


def start(editor):
    return acp.spawn_agent_process(editor, sys.argv[1], "acp", "--autonomy", "conservative", env=os.environ)


async def main():
    cwd = os.getcwd()
    first, second = Editor(allows=False), Editor(allows=True)
    async with start(first) as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        session = (await agent.new_session(cwd=cwd, mcp_servers=[])).session_id
        prompt = asyncio.create_task(agent.prompt(session_id=session, prompt=[text("the task")]))
        await first.asked.wait()
    await asyncio.gather(prompt, return_exceptions=True)

    async with start(second) as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        [listed] = (await agent.list_sessions(cwd=cwd)).sessions
        await agent.load_session(cwd=cwd, session_id=listed.session_id, mcp_servers=[])
        await second.finished.wait()
        loaded, second.seen = second.seen, []
        await agent.set_session_mode(session_id=session, mode_id="plan")
        end = await agent.prompt(session_id=session, prompt=[text("a later task")])
    print(json.dumps({"first": first.seen, "loaded": loaded, "later": second.seen, "end": end.stop_reason}))


asyncio.run(main())
