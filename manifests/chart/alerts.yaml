# Prometheus rules. Load the file as it is, or set the chart's value monitoring.prometheusRule.
groups:
- name: spark-kueue
  rules:
  - alert: SparkKueueNoLeader
    expr: absent(spark_kueue_leader == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica leads, so no Spark pod is released. Run `kubectl spark-kueue doctor`.
  - alert: SparkKueueCertificateUntrusted
    expr: min(spark_kueue_certificate_trusted) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The API server cannot call a replica's webhooks. Run `kubectl spark-kueue doctor`.
  - alert: SparkKueueCertificateExpiring
    expr: min by (certificate) (spark_kueue_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.certificate }} certificate expires within a week and has not been renewed.
  - alert: SparkKueueCacheStale
    expr: max by (resource) (spark_kueue_cache_age_seconds) > 120
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A replica cannot watch {{ $labels.resource }}. See its log.
  - alert: SparkKueueReviewsSlow
    expr: histogram_quantile(0.99, sum by (route, le) (rate(spark_kueue_review_duration_seconds_bucket[5m]))) > 0.5
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Reviews at {{ $labels.route }} are slow. A pod whose review times out starts uncounted.
  - alert: SparkKueueReconcilesFailing
    expr: |
      sum by (queue) (rate(spark_kueue_reconciles_total{outcome="failed"}[5m]))
        / sum by (queue) (rate(spark_kueue_reconciles_total[5m])) > 0.5
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Most work in {{ $labels.queue }} fails. See the leader's log.
  - alert: SparkKueueOverdraft
    expr: sum by (namespace, queue) (spark_kueue_overdraft_pods) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Pods run without quota in {{ $labels.namespace }}/{{ $labels.queue }}. Run `kubectl spark-kueue status`.
  - alert: SparkKueueWaitsBelowGuarantee
    expr: max by (cluster_queue) (spark_kueue_cluster_queue_waits_below_guarantee) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Work waits in {{ $labels.cluster_queue }}, though it fits the queue's own quota. Run `kubectl spark-kueue doctor`.
  - alert: SparkKueueInvalidSettings
    expr: max(spark_kueue_settings_invalid) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The ConfigMap spark-kueue-settings has a bad key or value. Its events name it.
