{{- $secret := include "hyperagents.storageSecret" (list . .Release.Namespace) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hyperagents-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hyperagents.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.operator.serviceAccountAnnotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hyperagents-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hyperagents.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: hyperagents-operator}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hyperagents-operator
        {{- include "hyperagents.labels" . | nindent 8 }}
        {{- with .Values.operator.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/storage: {{ include "hyperagents.storageVariables" . | sha256sum }}
    spec:
      serviceAccountName: hyperagents-operator
      {{- include "hyperagents.pod" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.operator.nodeSelector }}
      tolerations: {{ toJson .Values.operator.tolerations }}
      {{- if not (or .Values.storage.bucket .Values.storage.existingSecret) }}
      initContainers:
        - name: store-credentials
          image: {{ include "hyperagents.image" (list . "operator") }}
          {{- include "hyperagents.container" . | nindent 10 }}
          command: [python3, -P, -m, hyperagents.cluster.store_credentials, {{ $secret }}]
          args: {{ include "hyperagents.namespaces" . }}
          envFrom:
            - secretRef: {name: {{ $secret }}, optional: true}
          resources: {{ toJson .Values.operator.resources }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "hyperagents.image" (list . "operator") }}
          {{- include "hyperagents.container" . | nindent 10 }}
          command: [python3, -P, -m, hyperagents.cluster]
          env:
            - name: HYPERAGENTS_SETTINGS
              value: {{ include "hyperagents.settings" . | fromYaml | toJson | quote }}
            {{- with .Values.egress.caBundle }}
            - {name: SSL_CERT_FILE, value: /authorities/{{ .key }}}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9090}
          envFrom:
            - configMapRef: {name: hyperagents-storage}
            {{- if $secret }}
            - secretRef: {name: {{ $secret | quote }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 1
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 30
            timeoutSeconds: 20
          resources: {{ toJson .Values.operator.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.egress.caBundle }}
            - {name: authorities, mountPath: /authorities, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.egress.caBundle }}
        - {name: authorities, configMap: {name: {{ .name | quote }}}}
        {{- end }}
