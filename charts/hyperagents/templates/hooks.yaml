{{- $smokeRun := list
  (dict "apiGroups" (list "hyperagents.dev") "resources" (list "evolutionruns") "verbs" (list "get" "create" "delete"))
  (dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "create" "delete")) }}
{{ include "hyperagents.hook" (dict "root" . "hook" "test" "action" "test" "rules" $smokeRun) }}

{{- /* Runs outlive the chart, but nothing may go on spending for them. They go on once it is installed again. */}}
{{- $scale := list (dict "apiGroups" (list "apps") "resources" (list "deployments/scale") "resourceNames" (list "hyperagents-operator") "verbs" (list "patch")) }}
{{ include "hyperagents.hook" (dict "root" . "hook" "pre-delete" "action" "stop" "rules" $scale "account" "hyperagents-operator") }}
