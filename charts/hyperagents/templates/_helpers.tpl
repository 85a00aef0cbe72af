{{- define "hyperagents.labels" -}}
app.kubernetes.io/part-of: hyperagents
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The release's own namespace comes first. */}}
{{- define "hyperagents.namespaces" -}}
{{ prepend .Values.namespaces .Release.Namespace | uniq | toJson }}
{{- end }}

{{/* Takes (list $ name). */}}
{{- define "hyperagents.image" -}}
{{- $ := first . -}}
{{ $.Values.image.registry }}/{{ last . }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}
{{- end }}

{{/* Takes (list $ namespace). */}}
{{- define "hyperagents.storageSecret" -}}
{{- $storage := (first .).Values.storage -}}
{{- if $storage.bucket -}}
{{ get $storage.namespaceSecrets (last .) | default $storage.existingSecret }}
{{- else -}}
{{ $storage.existingSecret | default "hyperagents-store" }}
{{- end -}}
{{- end }}

{{- define "hyperagents.storageUrl" -}}
{{- $scheme := get (dict "s3" "s3" "gcs" "gs" "azure" "az") .Values.storage.provider -}}
{{ printf "%s://%s/%s" $scheme (.Values.storage.bucket | default "archive") (trimAll "/" .Values.storage.prefix) | trimSuffix "/" }}
{{- end }}

{{- define "hyperagents.storageVariables" -}}
{{- range $name, $value := .Values.storage.variables }}
{{ $name }}: {{ $value | quote }}
{{- end }}
{{- if eq .Values.storage.provider "s3" }}
AWS_REGION: {{ .Values.storage.region | quote }}
{{- end }}
{{- if not .Values.storage.bucket }}
AWS_ENDPOINT_URL: http://hyperagents-store.{{ .Release.Namespace }}.svc:8333
{{- else if .Values.storage.endpoint }}
AWS_ENDPOINT_URL: {{ .Values.storage.endpoint | quote }}
{{- end }}
{{- end }}

{{- define "hyperagents.settings" -}}
namespaces: {{ include "hyperagents.namespaces" . }}
images:
  registry: {{ .Values.image.registry | quote }}
  tag: {{ .Values.image.tag | default .Chart.AppVersion | quote }}
  pullPolicy: {{ .Values.image.pullPolicy }}
  pullSecrets: {{ toJson .Values.image.pullSecrets }}
storage: {{ include "hyperagents.storageUrl" . | quote }}
storageSecrets:
  {{- range include "hyperagents.namespaces" . | fromJsonArray }}
  {{ . | quote }}: {{ include "hyperagents.storageSecret" (list $ .) | quote }}
  {{- end }}
requirePolicy: {{ .Values.networkPolicy.requireEnforcement }}
sandbox: {{ toJson .Values.sandbox }}
gpu: {{ toJson .Values.gpu }}
egress: {{ toJson (ternary .Values.egress (omit .Values.egress "caBundle") (not (empty .Values.egress.caBundle))) }}
ceilings: {{ toJson .Values.ceilings }}
services: {{ toJson (.Values.services | default dict) }}
taskContainers: {{ toJson (.Values.taskContainers | default dict) }}
scrapers: {{ toJson .Values.monitoring.scrapers }}
workerResources: {{ toJson .Values.worker.resources }}
gatewayResources: {{ toJson .Values.gateway.resources }}
gatewayLabels: {{ toJson .Values.gateway.podLabels }}
{{- end }}

{{- define "hyperagents.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "hyperagents.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
