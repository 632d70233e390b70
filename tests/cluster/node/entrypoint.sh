#!/bin/busybox sh
# shellcheck shell=dash
# The test image's program: Spark if it is mounted, and otherwise a pod that takes its time to stop.
set -e
if [ ! -d /opt/spark/jars ]; then
  trap 'echo got SIGTERM; sleep "${STOP_SECONDS:-0}"; exit 0' TERM
  echo started
  sleep 86400 &
  wait
fi

export LD_LIBRARY_PATH=/opt/spark/lib SPARK_HOME=/opt/spark
role=$1
shift
if [ "$role" = driver ]; then
  # There is no cluster DNS.
  set -- org.apache.spark.deploy.SparkSubmit --deploy-mode client \
    --conf "spark.driver.host=$SPARK_DRIVER_BIND_ADDRESS" \
    --conf "spark.kubernetes.driver.master=https://$KUBERNETES_SERVICE_HOST" "$@"
else
  set -- -Dspark.network.timeout=900s org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend \
    --driver-url "$SPARK_DRIVER_URL" --executor-id "$SPARK_EXECUTOR_ID" --cores "$SPARK_EXECUTOR_CORES" \
    --app-id "$SPARK_APPLICATION_ID" --hostname "$SPARK_EXECUTOR_POD_IP" \
    --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID" --podName "$SPARK_EXECUTOR_POD_NAME"
fi
for package in sun.nio.ch java.nio java.lang java.lang.invoke java.util; do
  set -- "--add-opens=java.base/$package=ALL-UNNAMED" "$@"
done
exec /opt/spark/jvm/bin/java -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp '/opt/spark/jars/*' "$@"
