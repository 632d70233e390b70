# Starts when the driver and six executors fit, and holds that much whatever it uses.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: reserve-max
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    spark.operator/kueue-reserve-max-executors: "true"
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
    spark.dynamicAllocation.maxExecutors: "6"
