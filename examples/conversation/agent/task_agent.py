"""Answers a shop's customer."""

import asyncio
import os
from pathlib import Path

from agents.mcp import MCPServerStreamableHttp

from agents import Agent, Runner

SHOP = os.environ["HYPERAGENTS_TOOLS"]  # in production, the address of the shop's own MCP server


async def reply_to(conversation):
    instructions = Path(__file__).with_name("prompt.md").read_text()
    async with MCPServerStreamableHttp({"url": SHOP}, client_session_timeout_seconds=120) as shop:
        agent = Agent(name="Support", instructions=instructions, mcp_servers=[shop])
        return (await Runner.run(agent, conversation)).final_output


class TaskAgent:
    def __init__(self, model, chat_history_file):
        pass

    def forward(self, inputs):
        return asyncio.run(reply_to(inputs["conversation"])), []
