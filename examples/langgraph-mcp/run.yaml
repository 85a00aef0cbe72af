# A LangGraph agent asks an MCP server what is in stock.
# Start the server first: pip install 'mcp<2' && python3 stock_server.py
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: langgraph-mcp}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 10}
  models:
    meta: {name: openai/gpt-6.2-sol, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
    task: {name: openai/gpt-5.4-mini, apiKeyFrom: {name: llm-keys, key: openai}}
  agent:
    source: {path: agent}
    requirements: [langchain, langchain-openai, langchain-mcp-adapters]
    services:
      - {name: stock, url: "http://127.0.0.1:8082", allow: [POST /mcp, GET /mcp, DELETE /mcp]}
    env: {STOCK_URL: $(HYPERAGENTS_SERVICE_STOCK)/mcp}
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: orders, type: labels, data: {path: tasks.csv}}
