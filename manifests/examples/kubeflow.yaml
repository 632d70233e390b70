# An elastic job for Kubeflow's Spark operator.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: kubeflow
  labels:
    kueue.x-k8s.io/queue-name: batch
spec:
  type: Scala
  mode: cluster
  sparkVersion: 4.1.2
  image: apache/spark:4.1.2
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples.jar
  driver: {serviceAccount: spark-operator-spark}
  executor: {}
  dynamicAllocation: {enabled: true, minExecutors: 1, maxExecutors: 50}
