{{/*
A Pod that runs hyperagents.cluster.hooks, with rights in the release's namespace that last only as long. It has a
service account of its own, unless `account` names one. Takes (dict root hook action rules account).
*/}}
{{- define "hyperagents.hook" -}}
{{- $ := .root }}
{{- $name := printf "hyperagents-%s" .action }}
{{- $annotations := dict "helm.sh/hook" .hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- if not .account }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  annotations: {{ toJson $annotations }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  annotations: {{ toJson $annotations }}
rules: {{ toJson .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $annotations | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account | default $name }}, namespace: {{ $.Release.Namespace | quote }}}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {sidecar.istio.io/inject: "false"}
  annotations: {{ merge (dict "helm.sh/hook-weight" "2" "linkerd.io/inject" "disabled") $annotations ($.Values.operator.podAnnotations | default dict) | toJson }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ .account | default $name }}
  {{- include "hyperagents.pod" (list $ $.Values.operator) | nindent 2 }}
  containers:
    - name: {{ .action }}
      image: {{ include "hyperagents.image" (list $ "operator") }}
      {{- include "hyperagents.container" (list $ $.Values.operator) | nindent 6 }}
      command: [python3, -P, -m, hyperagents.cluster.hooks, {{ .action }}]
      env: [{{ include "hyperagents.settingsVariable" $ }}]
      resources: {{ toJson $.Values.operator.resources }}
{{- end }}
