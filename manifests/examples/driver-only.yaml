# Runs its tasks inside the driver, which is all that it is charged for.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: driver-only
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
    spark.kubernetes.driver.master: local[2]
    spark.driver.cores: "2"
