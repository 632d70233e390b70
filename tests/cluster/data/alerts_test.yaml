# For `promtool test rules`. Each alert is quiet at first, and then fires.
rule_files: [../../../manifests/chart/alerts.yaml]
tests:
- name: SparkKueueNoLeader
  interval: 1m
  input_series:
  - series: spark_kueue_leader{pod="a"}
    values: 1x9 0x9 stale
  - series: spark_kueue_leader{pod="b"}
    values: 0x19 stale
  alert_rule_test:
  - {alertname: SparkKueueNoLeader, eval_time: 9m, exp_alerts: []}
  - alertname: SparkKueueNoLeader
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica leads, so no Spark pod is released. Run `kubectl spark-kueue doctor`.
  - alertname: SparkKueueNoLeader
    eval_time: 25m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica leads, so no Spark pod is released. Run `kubectl spark-kueue doctor`.
- name: SparkKueueCertificateUntrusted
  interval: 1m
  input_series:
  - series: spark_kueue_certificate_trusted{pod="a"}
    values: 1x20
  - series: spark_kueue_certificate_trusted{pod="b"}
    values: 0x2 1x6 0x10
  alert_rule_test:
  - {alertname: SparkKueueCertificateUntrusted, eval_time: 9m, exp_alerts: []}
  - alertname: SparkKueueCertificateUntrusted
    eval_time: 20m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: The API server cannot call a replica's webhooks. Run `kubectl spark-kueue doctor`.
- name: SparkKueueCertificateExpiring
  interval: 1m
  input_series:
  - series: spark_kueue_certificate_expiry_timestamp_seconds{certificate="serving"}
    values: 612000x200
  - series: spark_kueue_certificate_expiry_timestamp_seconds{certificate="authority"}
    values: 99999999x200
  alert_rule_test:
  - {alertname: SparkKueueCertificateExpiring, eval_time: 2h, exp_alerts: []}
  - alertname: SparkKueueCertificateExpiring
    eval_time: 190m
    exp_alerts:
    - exp_labels: {severity: warning, certificate: serving}
      exp_annotations:
        summary: The serving certificate expires within a week and has not been renewed.
- name: SparkKueueCacheStale
  interval: 1m
  input_series:
  - series: spark_kueue_cache_age_seconds{resource="pods"}
    values: 30x9 30+60x10
  - series: spark_kueue_cache_age_seconds{resource="workloads"}
    values: 30x20
  alert_rule_test:
  - {alertname: SparkKueueCacheStale, eval_time: 9m, exp_alerts: []}
  - alertname: SparkKueueCacheStale
    eval_time: 20m
    exp_alerts:
    - exp_labels: {severity: warning, resource: pods}
      exp_annotations:
        summary: A replica cannot watch pods. See its log.
- name: SparkKueueReviewsSlow
  interval: 1m
  input_series:
  - series: spark_kueue_review_duration_seconds_bucket{route="/mutate-pod",le="0.1"}
    values: 0+60x19 1140x20
  - series: spark_kueue_review_duration_seconds_bucket{route="/mutate-pod",le="1"}
    values: 0+60x40
  - series: spark_kueue_review_duration_seconds_bucket{route="/mutate-pod",le="+Inf"}
    values: 0+60x40
  alert_rule_test:
  - {alertname: SparkKueueReviewsSlow, eval_time: 19m, exp_alerts: []}
  - alertname: SparkKueueReviewsSlow
    eval_time: 40m
    exp_alerts:
    - exp_labels: {severity: warning, route: /mutate-pod}
      exp_annotations:
        summary: Reviews at /mutate-pod are slow. A pod whose review times out starts uncounted.
- name: SparkKueueReconcilesFailing
  interval: 1m
  input_series:
  - series: spark_kueue_reconciles_total{queue="jobs",outcome="ok"}
    values: 0+10x50
  - series: spark_kueue_reconciles_total{queue="jobs",outcome="failed"}
    values: 0+1x19 20+30x30
  alert_rule_test:
  - {alertname: SparkKueueReconcilesFailing, eval_time: 19m, exp_alerts: []}
  - alertname: SparkKueueReconcilesFailing
    eval_time: 50m
    exp_alerts:
    - exp_labels: {severity: warning, queue: jobs}
      exp_annotations:
        summary: Most work in jobs fails. See the leader's log.
- name: SparkKueueOverdraft
  interval: 1m
  input_series:
  - series: spark_kueue_overdraft_pods{namespace="team-a",queue="batch"}
    values: 3x2 0x6 1x20
  alert_rule_test:
  - {alertname: SparkKueueOverdraft, eval_time: 12m, exp_alerts: []}
  - alertname: SparkKueueOverdraft
    eval_time: 25m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: team-a, queue: batch}
      exp_annotations:
        summary: Pods run without quota in team-a/batch. Run `kubectl spark-kueue status`.
- name: SparkKueueWaitsBelowGuarantee
  interval: 1m
  input_series:
  - series: spark_kueue_cluster_queue_waits_below_guarantee{cluster_queue="team-a"}
    values: 1x2 0x6 1x20
  alert_rule_test:
  - {alertname: SparkKueueWaitsBelowGuarantee, eval_time: 12m, exp_alerts: []}
  - alertname: SparkKueueWaitsBelowGuarantee
    eval_time: 25m
    exp_alerts:
    - exp_labels: {severity: warning, cluster_queue: team-a}
      exp_annotations:
        summary: Work waits in team-a, though it fits the queue's own quota. Run `kubectl spark-kueue doctor`.
- name: SparkKueueInvalidSettings
  interval: 1m
  input_series:
  - series: spark_kueue_settings_invalid
    values: 0x9 1x10
  alert_rule_test:
  - {alertname: SparkKueueInvalidSettings, eval_time: 9m, exp_alerts: []}
  - alertname: SparkKueueInvalidSettings
    eval_time: 20m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: The ConfigMap spark-kueue-settings has a bad key or value. Its events name it.
