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

{{- define "hyperagents.storageSecret" -}}
{{ .Values.storage.existingSecret | default (ternary "" "hyperagents-store" (not (empty .Values.storage.bucket))) }}
{{- end }}

{{- define "hyperagents.storageVariables" -}}
AWS_REGION: {{ .Values.storage.region | quote }}
{{- if not .Values.storage.bucket }}
AWS_ENDPOINT_URL: http://hyperagents-store.{{ .Release.Namespace }}.svc:8333
{{- else if .Values.storage.endpoint }}
AWS_ENDPOINT_URL: {{ .Values.storage.endpoint | quote }}
{{- end }}
CREDENTIALS_SECRET: {{ include "hyperagents.storageSecret" . | quote }}
{{- end }}

{{- define "hyperagents.settings" -}}
namespaces: {{ include "hyperagents.namespaces" . }}
images:
  registry: {{ .Values.image.registry | quote }}
  tag: {{ .Values.image.tag | default .Chart.AppVersion | quote }}
  pullPolicy: {{ .Values.image.pullPolicy }}
  pullSecrets: {{ toJson .Values.image.pullSecrets }}
storage: {{ printf "s3://%s/%s" (.Values.storage.bucket | default "archive") (trimAll "/" .Values.storage.prefix) | quote }}
storageSecret: {{ include "hyperagents.storageSecret" . | quote }}
requirePolicy: {{ .Values.networkPolicy.requireEnforcement }}
sandbox: {{ toJson .Values.sandbox }}
workerResources: {{ toJson .Values.worker.resources }}
gatewayResources: {{ toJson .Values.gateway.resources }}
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
