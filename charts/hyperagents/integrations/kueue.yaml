# Queues for sandboxes with GPUs. Apply this with -n for each team, and set the chart's gpu.sandbox.queueName to research.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any-node}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
    # Every sandbox asks for ephemeral-storage, and Kueue admits no Job that asks for a resource which is not listed.
    - coveredResources: [cpu, memory, ephemeral-storage, nvidia.com/gpu]
      flavors:
        - name: any-node
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 512Gi}
            - {name: ephemeral-storage, nominalQuota: 1Ti}
            - {name: nvidia.com/gpu, nominalQuota: 8}
---
# Never name it `default`. Kueue would then take the gateways too, and idle ones could fill the queue.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: research}
spec: {clusterQueue: research}
---
# For Jobs that may preempt the others, by the label kueue.x-k8s.io/priority-class.
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: urgent}
value: 1000
