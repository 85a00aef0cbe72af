{{- $smokeRun := list
  (dict "apiGroups" (list "hyperagents.dev") "resources" (list "evolutionruns") "verbs" (list "get" "create" "delete"))
  (dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "create" "delete")) }}
{{ include "hyperagents.hook" (dict "root" . "hook" "test" "action" "test" "namespaces" (list .Release.Namespace) "rules" $smokeRun) }}

{{- /* Runs outlive the chart, but nothing may go on spending for them. They go on once it is installed again. */}}
{{- $work := list (dict "apiGroups" (list "batch" "apps") "resources" (list "jobs" "statefulsets") "verbs" (list "deletecollection")) }}
{{ include "hyperagents.hook" (dict "root" . "hook" "post-delete" "action" "stop" "namespaces" (include "hyperagents.namespaces" . | fromJsonArray) "rules" $work) }}
