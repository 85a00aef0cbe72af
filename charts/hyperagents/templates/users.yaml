{{- range $namespace := include "hyperagents.presentNamespaces" . | fromJsonArray }}
{{- range $role := list "view" "edit" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hyperagents-{{ $role }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
rules: {{- include (printf "hyperagents.%sRules" $role) (list $ $namespace) | nindent 2 }}
{{- end }}
{{- end }}
{{- /* For RoleBindings in namespaces that join by label. */}}
{{- range $role := ternary (list) (list "view" "edit") (empty .Values.namespaceSelector) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "hyperagents.clusterName" (list $ $role) }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
rules: {{- include (printf "hyperagents.%sRules" $role) (list $ "") | nindent 2 }}
{{- end }}
{{- /* These name our own kinds alone, so no built-in role gains a Secret or a ConfigMap through them. */}}
{{- $aggregate := .Values.aggregateRoles | default "auto" }}
{{- if or (has $aggregate (list "view" "edit")) (and (eq $aggregate "auto") .Values.crds.install) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "hyperagents.clusterName" (list . "aggregate-to-view") }}
  labels:
    {{- include "hyperagents.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [hyperagents.dev], resources: [evolutionruns, generations, evaluations], verbs: [get, list, watch]}
{{- end }}
{{- if eq $aggregate "edit" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "hyperagents.clusterName" (list . "aggregate-to-edit") }}
  labels:
    {{- include "hyperagents.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [hyperagents.dev], resources: [evolutionruns, evaluations], verbs: [create, update, patch, delete, deletecollection]}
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
