# Laid over mini-swe-agent's own mini.yaml.
model:
  model_name: openai/gpt-5.4-mini
agent:
  system_template: |
    You answer questions about access.log, using a shell. Change no file in this folder.
    Before you finish, write the answer alone to the file that $HYPERAGENTS_ANSWER names.
