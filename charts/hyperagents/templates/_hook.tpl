{{/* A Pod that runs hyperagents.cluster.hooks, with rights that last only as long. Takes (dict root hook action namespaces rules). */}}
{{- define "hyperagents.hook" -}}
{{- $ := .root }}
{{- $name := printf "hyperagents-%s" .action }}
{{- $annotations := dict "helm.sh/hook" .hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $rules := .rules }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  annotations: {{ toJson $annotations }}
{{- range .namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
  annotations: {{ toJson $annotations }}
rules: {{ toJson $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $annotations | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {sidecar.istio.io/inject: "false"}
  annotations: {{ merge (dict "helm.sh/hook-weight" "2" "linkerd.io/inject" "disabled") $annotations | toJson }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  {{- include "hyperagents.pod" $ | nindent 2 }}
  nodeSelector: {{ toJson $.Values.operator.nodeSelector }}
  tolerations: {{ toJson $.Values.operator.tolerations }}
  containers:
    - name: {{ .action }}
      image: {{ include "hyperagents.image" (list $ "operator") }}
      {{- include "hyperagents.container" $ | nindent 6 }}
      command: [python3, -P, -m, hyperagents.cluster.hooks, {{ .action }}]
      args: {{ toJson .namespaces }}
      resources: {{ toJson $.Values.operator.resources }}
{{- end }}
