"""The real gateway in front of each strict provider."""

import contextlib
import os
import socket

import pytest

from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.server import serving
from hyperagents.records import call_faults
from support.gateway import open_account
from support.manifests import OFFLINE, run_document
from support.strict import server as strict
from support.strict.anthropic import Anthropic
from support.strict.bedrock import Bedrock
from support.strict.chat import DeepSeek, OpenRouter, Vllm
from support.strict.google import Gemini, GeminiOpenAIStyle, Vertex
from support.strict.ollama import Ollama, OllamaOpenAIStyle
from support.strict.openai import Azure, AzureWithToken, OpenAI

HAIKU, SONNET = "anthropic/claude-haiku-4-5", "anthropic/claude-sonnet-5-5"
THINKS = {"parameters": {"reasoning_effort": "low"}}
# An address of the test's own makes OpenAI look like any server, so it is told what OpenAI speaks.
BOTH = {"protocols": ["Chat", "Responses"]}
# The first model of each provider also meets its errors.
MODELS = {
    "haiku-4.5": (Anthropic, HAIKU, {}),
    "haiku-4.5-thinking": (Anthropic, HAIKU, THINKS),
    "sonnet-4.6-thinking": (Anthropic, "anthropic/claude-sonnet-4-6", THINKS),
    "sonnet-5.5": (Anthropic, SONNET, {}),
    "bedrock-haiku-4.5": (Bedrock, "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", THINKS),
    "bedrock-sonnet-5.5": (Bedrock, "bedrock/us.anthropic.claude-sonnet-5-5", {}),
    "gpt-5.4": (OpenAI, "openai/gpt-5.4", BOTH),
    "gpt-4.1": (OpenAI, "openai/gpt-4.1", BOTH),
    "gpt-6": (OpenAI, "openai/gpt-6-sol", BOTH),
    "gpt-6-by-route": (OpenAI, "openai/responses/gpt-6-sol", {}),
    "codex": (OpenAI, "openai/gpt-5.3-codex", BOTH),
    "azure-gpt-5.4": (Azure, "azure/gpt-5.4", {}),
    "azure-gpt-6": (Azure, "azure/gpt-6-sol", {}),
    "azure-token": (AzureWithToken, "azure/gpt-5.4", {}),
    "gemini": (Gemini, "gemini/gemini-3.8-flash", {}),
    "gemini-openai-style": (GeminiOpenAIStyle, "openai/gemini-3.8-flash", {}),
    "vertex": (Vertex, "vertex_ai/gemini-3.8-flash", {}),
    "deepseek": (DeepSeek, "deepseek/deepseek-v4-pro", {}),
    "openrouter": (OpenRouter, "openrouter/google/gemini-3.8-flash", {}),
    "vllm": (Vllm, "hosted_vllm/qwen3", {}),
    "vllm-openai-style": (Vllm, "openai/qwen3", {}),
    "ollama": (Ollama, "ollama_chat/qwen3", {}),
    "ollama-openai-style": (OllamaOpenAIStyle, "openai/qwen3", {}),
}


@pytest.fixture
def only_loopback(monkeypatch):
    """No client may look up or reach another host, or find the keys or proxy of whoever runs the tests."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_API_KEY")) or name.startswith(("AWS_", "AZURE_", "GOOGLE_", "VERTEX")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    others, look_up, connect = [], socket.getaddrinfo, socket.socket.connect

    def checked(host):
        if host != "127.0.0.1":
            others.append(host)
            raise OSError(f"{host} is not loopback")
        return host

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **more: look_up(checked(host), *rest, **more))
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: connect(self, (checked(to[0]), *to[1:])))
    yield
    assert not others


@pytest.fixture
async def connect(tmp_path, monkeypatch, only_loopback):
    """Starts a model's provider and a gateway for it, and gives the provider and an open account."""
    monkeypatch.setattr(call_faults, "LONGEST_PAUSE", 0.001)

    async def start(label, budget=None, terms=None, role="task", **fields):
        kind, name, own = MODELS[label]
        server, bucket = stack.enter_context(strict.serving(kind)), Bucket(tmp_path)
        models = {"meta": OFFLINE, "task": OFFLINE, role: {"name": name, "apiBase": server.url} | own | fields}
        run = EvolutionRun.model_validate(run_document(budget=budget or {"tokens": 10**8}, models=models))
        await bucket.put(layout.RUN, run.encode())
        port = await stack.enter_async_context(
            serving(bucket, "token", lambda *_: server.credentials, "127.0.0.1", 0, 1)
        )
        client = await stack.enter_async_context(GatewayClient(f"http://127.0.0.1:{port}", "token", "job-0"))
        return server, await open_account(client, **terms or {})

    async with contextlib.AsyncExitStack() as stack:
        yield start
