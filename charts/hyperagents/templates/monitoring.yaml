{{- $labels := merge (include "hyperagents.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitors }}
{{- range $part, $selector := dict "operator" (dict "app.kubernetes.io/name" "hyperagents-operator") "gateways" (dict "hyperagents.dev/role" "gateway") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hyperagents-{{ $part }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  namespaceSelector:
    {{- if and $.Values.namespaceSelector (eq $part "gateways") }}
    any: true
    {{- else }}
    matchNames: {{ include "hyperagents.namespaces" $ }}
    {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  podMetricsEndpoints:
    # A series' `namespace` is its run's, not its Pod's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hyperagents
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
spec: {{- .Files.Get "monitoring/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hyperagents-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data: {{- (.Files.Glob "monitoring/dashboard.json").AsConfig | nindent 2 }}
{{- end }}
