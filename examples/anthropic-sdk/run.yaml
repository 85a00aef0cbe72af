# A help desk on the Anthropic SDK: one model searches, and a larger one reads the articles found.
# Start its search service first: python3 search_service.py
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: anthropic-sdk}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 20}
  models:
    meta: {name: anthropic/claude-opus-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: anthropic/claude-haiku-4-5, apiKeyFrom: {name: llm-keys, key: anthropic}}
    big: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}}
  agent:
    source: {path: agent}
    requirements: [anthropic]
    models: [big]    # a request that names no model of this list gets `task`
    mounts: [{name: articles, source: {path: articles}}]
    services:
      - {name: search, url: "http://127.0.0.1:8081", headersFrom: {name: search-auth}, allow: ["GET /query*"]}
    env: {SEARCH_URL: $(HYPERAGENTS_SERVICE_SEARCH), ARTICLES: $(HYPERAGENTS_MOUNT_ARTICLES)}
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: questions, type: labels, data: {path: tasks.csv}}
---
# The gateway adds this header, so the agent never sees it. Keep a real token out of version control.
apiVersion: v1
kind: Secret
metadata: {name: search-auth}
stringData: {Authorization: Bearer example-search-token}
