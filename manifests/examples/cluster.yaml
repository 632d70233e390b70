# A standalone cluster. It starts when the master and one worker fit, and quota follows the workers
# that its autoscaler adds and removes.
apiVersion: spark.apache.org/v1
kind: SparkCluster
metadata:
  name: standalone
  labels:
    kueue.x-k8s.io/queue-name: batch
spec:
  runtimeVersions: {sparkVersion: "4.1.2"}
  sparkConf:
    spark.kubernetes.container.image: apache/spark:4.1.2
  clusterTolerations:
    instanceConfig: {initWorkers: 2, minWorkers: 1, maxWorkers: 5}
  masterSpec:
    statefulSetSpec:
      template:
        spec:
          containers:
          - name: master
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {cpu: "1", memory: 2Gi}
  workerSpec:
    statefulSetSpec:
      template:
        spec:
          containers:
          - name: worker
            # What the worker offers to Spark must fit in what it is charged.
            env:
            - {name: SPARK_WORKER_CORES, value: "2"}
            - {name: SPARK_WORKER_MEMORY, value: 4g}
            resources:
              requests: {cpu: "2", memory: 6Gi}
              limits: {cpu: "2", memory: 6Gi}
