# Namespaces whose runs the operator serves, besides its own. It gets a Role in each. One that is missing is skipped.
namespaces: []
# It also serves any namespace that has all these labels, such as {hyperagents.dev/enabled: "true"}. For that it gets a
# ClusterRole, with which it could make Jobs in every namespace.
namespaceSelector: {}

# What the built-in roles gain. view: view, edit and admin may read runs. edit: edit and admin may also make them, which
# is as strong as making Pods. none: nothing. auto: view if this release installs the CRDs, and otherwise none.
aggregateRoles: auto

# fixed: our Pods run as 65532, and agent code as 65533. assigned: they name no user. auto: assigned on OpenShift.
userIds: auto

image:
  # Holds the images that `make images` builds.
  registry: localhost/hyperagents
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, which must exist in each namespace.
  pullSecrets: []
  # By an image's name, such as {operator: "sha256:..."}. A released chart has them all.
  digests: {}

# The CRDs are templates, so `helm upgrade` upgrades them. `helm uninstall` keeps them, and your runs with them.
crds:
  install: true

storage:
  # Without a bucket, the bundled store is installed. Each namespace's key reaches only its own archives.
  bucket: ""
  prefix: ""
  # s3, gcs or azure. For Azure, `bucket` is the container.
  provider: s3
  # For any S3 service but AWS's own, such as https://s3.example.org
  endpoint: ""
  region: us-east-1
  # Further settings that are no secret, such as AZURE_STORAGE_ACCOUNT_NAME.
  variables: {}
  # A Secret in each namespace, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or GOOGLE_SERVICE_ACCOUNT_KEY, or
  # AZURE_STORAGE_ACCOUNT_KEY. Leave it out with workload identity. With the bundled store, it is one key for all.
  existingSecret: ""
  # By namespace, a Secret to use there instead. It needs to reach only <prefix>/<namespace>/.
  namespaceSecrets: {}
  bundled:
    image: docker.io/chrislusf/seaweedfs:4.18
    # The volume outlives `helm uninstall`.
    size: 20Gi
    storageClassName: ""
    # Hands a deleted namespace's archives to another. By that one's uid, the folder: {6f1c0e52-...: team-a}
    folders: {}
    # For each of its containers.
    resources:
      requests: {cpu: 25m, memory: 128Mi}
      limits: {memory: 1Gi}
    podSecurityContext: {}
    securityContext: {}
    affinity: {}
    nodeSelector: {}
    tolerations: []
    priorityClassName: ""
    podAnnotations: {}
    extraEnv: []

networkPolicy:
  # Each Job proves that its policy is in force before agent code enters. With false, agent code may reach your network.
  requireEnforcement: true

# What no run may exceed. A run that asks for more stalls, and is told the limit. 0 and "" mean no limit.
ceilings:
  # For one run's budget. They stop mistakes, not a user who holds the provider's key or the store's.
  usd: 0
  tokens: 0
  # One run's Jobs at a time. An edit is not counted while it waits for its draft's Job.
  jobs: 0
  # Given to every Job, such as gvisor.
  runtimeClassName: ""
  # For each namespace's active runs together. Runs beyond these wait in order.
  namespace:
    runs: 0
    gpus: 0
    # The sum of their budgets.
    usd: 0
    tokens: 0
    # Runs, Generations, Evaluations, Jobs and Pods, at about 10 KiB of the operator's memory each. A namespace that
    # has more is not served, so that the others are.
    objects: 50000
  # By namespace, figures to use there instead, such as {team-a: {gpus: 16}}.
  namespaces: {}

services:
  # The hosts that runs may name in spec.agent.services, such as search.tools:8080 or "*.tools.svc". Without a port, any.
  allowHosts: []

# Tasks in images of their own, as those of the swebench and harbor domains are. Their containers run as root, so each
# namespace that has such runs must allow Pod Security `baseline`. All other Pods stay `restricted`.
taskContainers:
  enabled: false
  # Makes that root nobody on the node. Set false under gVisor, and on nodes that have no user namespaces.
  userNamespaces: true
  # The package mirrors that runs may name in a domain's allowHosts, written as for services.
  allowHosts: []

# Defaults for every run's spec.sandbox.
sandbox: {}

gpu:
  # What a manifest's nvidia.com/gpu is called in this cluster.
  resourceName: nvidia.com/gpu
  # Further defaults for Jobs that ask for a GPU: tolerations, nodeSelector, runtimeClassName, queueName, sharedMemory.
  sandbox: {}

# How gateways, prepare Jobs and the operator reach providers, sources and the store.
egress:
  # Such as http://proxy.example.org:3128. Names that end in .svc or .cluster.local never go through it.
  proxy: ""
  noProxy: ""
  # A ConfigMap in each namespace, as {name: ..., key: ...}. It replaces the usual authorities, so include those.
  caBundle: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitors: false
  rules: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Added to all three, for your Prometheus's selectors.
  labels: {}
  # NetworkPolicy peers that may read gateways' metrics.
  scrapers:
    - namespaceSelector: {}

# Here and for the other workloads, a security context's fields replace ours one by one. The chart's hooks follow these.
operator:
  # One leads, and the others stand by. With more than one there is a disruption budget.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  podSecurityContext: {}
  securityContext: {}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  extraEnv: []
  podLabels: {}
  serviceAccountAnnotations: {}

gateway:
  resources:
    requests: {cpu: 50m, memory: 384Mi}
    limits: {memory: 2Gi}
  podSecurityContext: {}
  securityContext: {}
  affinity: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  extraEnv: []
  podLabels: {}
  serviceAccountAnnotations: {}
  # By namespace, annotations to use there instead, so that each has its own workload identity.
  namespaceServiceAccountAnnotations: {}

# Jobs. Their place, priority and annotations are under `sandbox`, since a run may change those.
worker:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 4Gi}
  podSecurityContext: {}
  # These two are for the worker's container alone.
  securityContext: {}
  extraEnv: []
  sandboxSecurityContext: {}
