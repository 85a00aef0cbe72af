# Namespaces whose runs the operator serves, besides its own. They must exist. It gets a Role in each and no ClusterRole.
namespaces: []

image:
  # Holds the images that `make images` builds.
  registry: localhost/hyperagents
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, which must exist in each namespace.
  pullSecrets: []

# The CRDs are templates, so `helm upgrade` upgrades them. `helm uninstall` keeps them, and your runs with them.
crds:
  install: true

storage:
  # Without a bucket, the bundled store is installed. It suits one team: all namespaces share its credentials.
  bucket: ""
  prefix: ""
  # For any S3 service but AWS's own, such as https://s3.example.org
  endpoint: ""
  region: us-east-1
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in each namespace. Leave it out with workload identity.
  existingSecret: ""
  bundled:
    image: docker.io/chrislusf/seaweedfs:4.18
    # The volume outlives `helm uninstall`.
    size: 20Gi
    storageClassName: ""
    # For each of its two containers.
    resources:
      requests: {cpu: 25m, memory: 128Mi}
      limits: {memory: 1Gi}

networkPolicy:
  # Each Job proves that its policy is in force before agent code enters. With false, agent code may reach your network.
  requireEnforcement: true

# Defaults for every run's spec.sandbox.
sandbox: {}

operator:
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  serviceAccountAnnotations: {}

gateway:
  resources:
    requests: {cpu: 50m, memory: 384Mi}
    limits: {memory: 2Gi}
  serviceAccountAnnotations: {}

worker:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 4Gi}
