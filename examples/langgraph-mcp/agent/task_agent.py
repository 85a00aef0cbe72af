"""Decides how an order is filled."""

import asyncio
import os
from pathlib import Path

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient


async def decide(order):
    servers = MultiServerMCPClient({"stock": {"transport": "streamable_http", "url": os.environ["STOCK_URL"]}})
    prompt = Path(__file__).with_name("prompt.md").read_text()
    graph = create_agent("openai:gpt-5.4-mini", await servers.get_tools(), system_prompt=prompt)
    state = await graph.ainvoke({"messages": [{"role": "user", "content": order}]})
    return state["messages"][-1].text


class TaskAgent:
    def __init__(self, model, chat_history_file):
        pass

    def forward(self, inputs):
        return asyncio.run(decide(inputs["order"])), []
