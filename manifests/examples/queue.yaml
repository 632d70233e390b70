# A queue that suits Spark. The LocalQueue goes into the namespace of the jobs.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: spark
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: spark
spec:
  namespaceSelector: {}
  preemption:
    # Elastic executors rank below every job, so a newcomer takes their room first.
    withinClusterQueue: LowerPriority
    # In a cohort, the queue gets back whatever it has lent. See teams.yaml.
    reclaimWithinCohort: Any
  resourceGroups:
  - coveredResources: [cpu, memory, spark-kueue/drivers]
    flavors:
    - name: spark
      resources:
      - {name: cpu, nominalQuota: 32}
      - {name: memory, nominalQuota: 128Gi}
      # Each job takes one, so a backlog cannot fill the queue with drivers.
      - {name: spark-kueue/drivers, nominalQuota: 8}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: batch
spec:
  clusterQueue: spark
