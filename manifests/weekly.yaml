# Each week, continues the newest of the runs desk, desk-2, desk-3, ... if the claim `traces` holds anything new.
# Apply it in the runs' namespace, after you have set the run's name, the claim and the image. See docs/continuing.md.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hyperagents-weekly}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hyperagents-weekly}
rules:
  # It can read no Secret and no archive. A run that it creates may still use the namespace's keys, as any run may.
  - {apiGroups: [hyperagents.dev], resources: [evolutionruns], verbs: [list, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hyperagents-weekly}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hyperagents-weekly}
subjects:
  - {kind: ServiceAccount, name: hyperagents-weekly}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: hyperagents-weekly}
spec:
  schedule: 0 6 * * 1
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 86400
  jobTemplate:
    spec:
      activeDeadlineSeconds: 1800
      backoffLimit: 2  # trying again is safe, since the API server accepts each run's name once
      template:
        spec:
          serviceAccountName: hyperagents-weekly
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: continue
              image: localhost/hyperagents/worker:0.3.0  # the chart's image.registry and version
              # The exit code 4 means that there was nothing to do. With 3, the newest run is stalled and the Job fails.
              command: [sh, -c, 'hyperagents continue desk --newest --data /traces --claim traces || test $? = 4']
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 2Gi}
              volumeMounts:
                - {name: traces, mountPath: /traces, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            # Your exporter writes here. This Job only looks for changes, and the successor reads the claim itself.
            - {name: traces, persistentVolumeClaim: {claimName: traces, readOnly: true}}
            - {name: tmp, emptyDir: {}}
