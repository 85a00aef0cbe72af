# The day after weekly.yaml, pushes the newest run's best agent to a branch of your repository, if its gain is convincing.
# Apply it in the runs' namespace, after you have set the run's name, the image and the two namespaces at the end.
# It needs the address of the repository, with a token that may push to it:
#   kubectl create secret generic hyperagents-repository --from-literal=url=https://USER:TOKEN@HOST/OWNER/REPO.git
apiVersion: v1
kind: ServiceAccount
metadata: {name: hyperagents-ship}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hyperagents-ship}
rules:
  # It reads runs and their archives, which hold held-out rows. It can start nothing, and reads no provider's key.
  - {apiGroups: [hyperagents.dev], resources: [evolutionruns], verbs: [get, list]}
  - {apiGroups: [hyperagents.dev], resources: [generations, evaluations], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [hyperagents-storage], verbs: [get]}
  # With a bucket of your own, name its Secret here.
  - {apiGroups: [""], resources: [secrets], resourceNames: [hyperagents-store], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hyperagents-ship}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hyperagents-ship}
subjects:
  - {kind: ServiceAccount, name: hyperagents-ship}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: hyperagents-ship}
spec:
  schedule: 0 6 * * 2
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 86400
  jobTemplate:
    spec:
      activeDeadlineSeconds: 1800
      backoffLimit: 2
      template:
        spec:
          serviceAccountName: hyperagents-ship
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ship
              image: localhost/hyperagents/worker:0.3.0  # the chart's image.registry and version
              env:
                - {name: FIRST_RUN, value: desk}
                - {name: REPOSITORY, valueFrom: {secretKeyRef: {name: hyperagents-repository, key: url}}}
              # In an image of your own that has gh, --pr opens a pull request in place of the push.
              command:
                - bash
                - -euo
                - pipefail
                - -c
                - |
                  finished='{range .items[?(@.status.phase=="Succeeded")]}{.metadata.name}{"\n"}{end}'
                  run=$(kubectl get evolutionruns -o jsonpath="$finished" | grep -Ex "$FIRST_RUN(-[0-9]+)?" | sort -V | tail -1)
                  branch=hyperagents/$run
                  git clone --quiet "$REPOSITORY" /tmp/repository
                  cd /tmp/repository
                  if git show-ref --quiet "refs/remotes/origin/$branch"; then
                    echo "$branch is pushed already."
                    exit
                  fi
                  git config user.name HyperAgents
                  git config user.email hyperagents@localhost
                  hyperagents ship "$run" --repo . --branch "$branch" || test $? = 1  # not convincing
                  if git show-ref --quiet "refs/heads/$branch"; then
                    git push --quiet origin "$branch"
                  fi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 2Gi}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: tmp, emptyDir: {}}
---
# The way to the bundled store. With a bucket of your own, leave it out.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hyperagents-ship-store, namespace: hyperagents}  # the release's namespace
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hyperagents-store-access}
subjects:
  - {kind: ServiceAccount, name: hyperagents-ship, namespace: default}  # the runs' namespace
