# A Node program on the OpenAI SDK works out when a parcel arrives.
# Install its packages first: npm install --prefix agent
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: node}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 10}
  models:
    meta: {name: openai/gpt-6.2-sol, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
    task: {name: openai/gpt-5.4-mini, apiKeyFrom: {name: llm-keys, key: openai}}
  agent:
    source: {path: agent}
    command: [node, agent.js]    # it reads the task from standard input, and prints its answer
    editablePaths: [agent.js, prompt.md]
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: parcels, type: labels, data: {path: tasks.csv}}
