# Starts when the driver and one executor fit. From then on quota follows the executors.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: elastic
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    kueue.x-k8s.io/elastic-job: "true"
spec:
  runtimeVersions: {sparkVersion: "4.1.2"}
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  mainClass: org.apache.spark.examples.SparkPi
  driverArgs: ["50000"]
  sparkConf:
    spark.kubernetes.container.image: apache/spark:4.1.2
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.dynamicAllocation.enabled: "true"
    spark.dynamicAllocation.minExecutors: "1"
    spark.dynamicAllocation.maxExecutors: "50"
