{{- range $namespace := include "hyperagents.namespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hyperagents-operator
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [hyperagents.dev], resources: [evolutionruns], verbs: [list, watch]}
  - {apiGroups: [hyperagents.dev], resources: [generations, evaluations], verbs: [get, list, watch, create]}
  - {apiGroups: [hyperagents.dev], resources: [evolutionruns/status, generations/status, evaluations/status], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # A Secret for each run's gateway token. The operator can read none.
  - {apiGroups: [""], resources: [secrets, events], verbs: [create]}
  - {apiGroups: [""], resources: [services], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [create, patch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, create, patch]}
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
---
# It has no Role and no token. It is there to carry a workload identity.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hyperagents-gateway
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
  annotations: {{ get $.Values.gateway.namespaceServiceAccountAnnotations $namespace | default $.Values.gateway.serviceAccountAnnotations | toJson }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hyperagents-storage
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
data:
  {{- include "hyperagents.storageVariables" $ | trim | nindent 2 }}
  CREDENTIALS_SECRET: {{ include "hyperagents.storageSecret" (list $ $namespace) | quote }}
  ARCHIVES: {{ printf "%s/%s" (include "hyperagents.storageUrl" $) $namespace | quote }}
  GPU_RESOURCE: {{ $.Values.gpu.resourceName | quote }}
  POLICY_REQUIRED: {{ $.Values.networkPolicy.requireEnforcement | quote }}
---
# A deleted run's own policy goes before its Pods have stopped. This one keeps them shut in until then.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hyperagents-sandboxed
  namespace: {{ $namespace | quote }}
  labels: {{- include "hyperagents.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {hyperagents.dev/role: sandboxed}
  policyTypes: [Ingress, Egress]
{{- end }}
