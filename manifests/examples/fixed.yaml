# Starts when the driver and all three executors fit.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: fixed
  labels:
    kueue.x-k8s.io/queue-name: batch
spec:
  runtimeVersions: {sparkVersion: "4.1.2"}
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  mainClass: org.apache.spark.examples.SparkPi
  driverArgs: ["50000"]
  sparkConf:
    spark.kubernetes.container.image: apache/spark:4.1.2
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "3"
    spark.executor.cores: "2"
    spark.executor.memory: 4g
