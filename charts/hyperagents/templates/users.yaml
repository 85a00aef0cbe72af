{{- range $namespace := include "hyperagents.namespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hyperagents-view
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [hyperagents.dev], resources: [evolutionruns, generations, evaluations], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
---
# Creating a run is as strong as creating Pods in its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hyperagents-edit
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [hyperagents.dev], resources: [evolutionruns, evaluations], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [hyperagents.dev], resources: [generations], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
  {{- with include "hyperagents.storageSecret" (list $ $namespace) }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ . | quote }}], verbs: [get]}
  {{- end }}
{{- end }}
{{- if not .Values.storage.bucket }}
---
# For the port-forward through which commands read archives.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hyperagents-store-access
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hyperagents.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [services], resourceNames: [hyperagents-store], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/portforward], resourceNames: [hyperagents-store-0], verbs: [get, create]}
{{- end }}
