# Teaches Argo CD a run's health: kubectl patch configmap argocd-cm -n argocd --patch-file argocd.yaml
data:
  resource.customizations.health.hyperagents.dev_EvolutionRun: |
    local status = obj.status or {}
    local health = {status = "Progressing", message = status.message}
    if status.observedGeneration ~= obj.metadata.generation then
      return health
    end
    if status.phase == "Suspended" then
      health.status = "Suspended"
    end
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" and condition.type == "Stalled" then
        health.status = "Degraded"
      elseif condition.status == "True" and condition.type == "Ready" then
        health.status = "Healthy"
      end
    end
    return health
