# BabyAI with the paper's episodes and gate. Every step is a model call, up to 6,400 for an agent on train.
# On a cluster: make balrog-image, and kubectl create secret generic llm-keys --from-literal=anthropic=...
# Under `hyperagents run`: install worker-images/balrog/requirements.txt, and set ANTHROPIC_API_KEY.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: balrog}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 50}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: anthropic/claude-haiku-4-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 1024}
  domains:
    - name: babyai
      type: balrog
      options: {game: babyai}
    # - name: minihack
    #   type: balrog
    #   options: {game: minihack}
    #   data:
    #     git: {url: "https://github.com/google-deepmind/boxoban-levels.git", ref: 78011d8c86ad423bfb2e1005012393b4c3c24409}
    # - name: nethack
    #   type: balrog
    #   options: {game: nle, maxSteps: 2000}
    #   data:
    #     git: {url: "https://github.com/balrog-ai/BALROG.git", ref: af7d1f17e0deec3a7a0e334beae5f11b7a21371b}
    # - name: baba
    #   type: balrog
    #   options: {game: babaisai}
    #   workerImage: registry.example.com/worker-baba:1  # docs/domains/balrog.md shows how to build it
