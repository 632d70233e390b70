# Spark's resize plugin raises the memory of executors that near their limit. Each increase waits
# for quota.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: resize
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    kueue.x-k8s.io/elastic-job: "true"
spec:
  runtimeVersions: {sparkVersion: "4.2.0"}
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  mainClass: org.apache.spark.examples.SparkPi
  driverArgs: ["50000"]
  sparkConf:
    spark.kubernetes.container.image: apache/spark:4.2.0
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.dynamicAllocation.enabled: "true"
    spark.dynamicAllocation.minExecutors: "2"
    spark.dynamicAllocation.maxExecutors: "10"
    spark.plugins: org.apache.spark.scheduler.cluster.k8s.ExecutorResizePlugin
    spark.kubernetes.executor.resizeThreshold: "0.8"
---
# What the plugin needs beyond the rights that the operator's chart gives the driver.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spark-resize
rules:
- apiGroups: [""]
  resources: [pods/resize]
  verbs: [patch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spark-resize
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spark-resize}
subjects:
- {kind: ServiceAccount, name: spark}
