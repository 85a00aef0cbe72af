{{- range $namespace := include "hyperagents.presentNamespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hyperagents-operator
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
rules: {{- include "hyperagents.operatorRules" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hyperagents-operator
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hyperagents-operator}
subjects:
  - {kind: ServiceAccount, name: hyperagents-operator, namespace: {{ $.Release.Namespace | quote }}}
{{- range include "hyperagents.namespaceObjects" (list $ $namespace) | fromYamlArray }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- if .Values.namespaceSelector }}
{{- $name := include "hyperagents.clusterName" (list . "operator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "hyperagents.labels" . | nindent 4 }}
rules:
  {{- include "hyperagents.operatorRules" . | nindent 2 }}
  - {apiGroups: [""], resources: [namespaces], verbs: [list]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [hyperagents-gateway], verbs: [create, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [hyperagents-storage], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "hyperagents.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: hyperagents-operator, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
