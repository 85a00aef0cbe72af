{{- if not .Values.storage.bucket }}
{{- $own := .Values.storage.bundled }}
{{- $isGuarded := not (empty (include "hyperagents.issuesKeys" .)) }}
apiVersion: v1
kind: Service
metadata:
  name: hyperagents-store
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hyperagents.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: hyperagents-store}
  ports:
    - {name: s3, port: 8333}
---
# Its other ports serve objects without credentials.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hyperagents-store
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hyperagents.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hyperagents-store}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8333}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: hyperagents-operator}
        - podSelector:
            matchLabels: {hyperagents.dev/role: gateway}
          namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ include "hyperagents.namespaces" . }}}
        {{- with .Values.namespaceSelector }}
        - podSelector:
            matchLabels: {hyperagents.dev/role: gateway}
          namespaceSelector:
            matchLabels: {{ toJson . }}
        {{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hyperagents-store
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hyperagents.labels" . | nindent 4 }}
spec:
  serviceName: hyperagents-store
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hyperagents-store}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hyperagents-store
        app.kubernetes.io/part-of: hyperagents
      annotations: {{ $own.podAnnotations | default dict | toJson }}
    spec:
      automountServiceAccountToken: false
      {{- include "hyperagents.pod" (list . $own) | nindent 6 }}
      containers:
        {{- if $isGuarded }}
        - name: guard
          image: {{ include "hyperagents.image" (list . "operator") }}
          {{- include "hyperagents.container" (list . $own) | nindent 10 }}
          command: [python3, -P, -m, hyperagents.cluster.store_guard]
          args: ["8333", "http://127.0.0.1:8334", {{ include "hyperagents.storageUrl" . | quote }}]
          envFrom:
            - secretRef: {name: {{ include "hyperagents.adminSecret" . | quote }}}
          resources: {{ toJson $own.resources }}
        {{- end }}
        # Two containers, because inside one `weed server` the S3 part is redirected to the master's longer address. In
        # releases 4.12 to 4.20 that can leave it spinning on a whole core. Here it is given that address from the start.
        - name: volumes
          image: {{ .Values.storage.bundled.image }}
          {{- include "hyperagents.container" (list . $own) | nindent 10 }}
          command: [/usr/bin/weed]
          args:
            - server
            - -dir=/data
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -master.peers=none
            - -master.volumeSizeLimitMB=256
            - -volume.max=0
            - -volume.preStopSeconds=0
          env: {{ $own.extraEnv | default list | toJson }}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
        - name: s3
          image: {{ .Values.storage.bundled.image }}
          {{- include "hyperagents.container" (list . $own) | nindent 10 }}
          command: [/usr/bin/weed]
          args:
            - filer
            - -master=127.0.0.1:9333.19333
            - -defaultStoreDir=/data
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -s3
            - -s3.ip.bind={{ ternary "127.0.0.1" "0.0.0.0" $isGuarded }}
            - -s3.port={{ ternary 8334 8333 $isGuarded }}
            - -s3.port.iceberg=0
          envFrom:
            - secretRef: {name: {{ include "hyperagents.adminSecret" . | quote }}}
          lifecycle:
            postStart:
              exec:
                command:
                  - sh
                  - -c
                  - until echo s3.bucket.list | weed shell | grep -qw archive; do echo s3.bucket.create -name archive | weed shell; sleep 1; done
          readinessProbe:
            httpGet: {path: /healthz, port: 8333}
            periodSeconds: 2
            timeoutSeconds: 10
          env: {{ $own.extraEnv | default list | toJson }}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.bundled.storageClassName }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.bundled.size }}}
{{- end }}
