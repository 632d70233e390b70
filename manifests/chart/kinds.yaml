# The operators whose jobs are queued. The webhooks, policies and roles are made from this list.
- group: spark.apache.org
  version: v1
  resources: [sparkapplications, sparkclusters]
  nameLabels: [spark.operator/spark-app-name, spark.operator/spark-cluster-name]
  # CEL over `object`: how spark-kueue/evicted-attempt names its attempt, and its state.
  attempt: string(object.?status.?currentAttemptSummary.?attemptInfo.?id.orValue(0))
  state: object.?status.?currentState.?currentStateSummary.orValue('')
  # The states in which an attempt has ended.
  ends: [Succeeded, Failed, DriverEvicted, DriverReadyTimedOut, SchedulingFailure, DriverStartTimedOut,
    ExecutorsStartTimedOut, ResourceReleased, TerminatedWithoutReleaseResources]
- group: sparkoperator.k8s.io
  version: v1beta2
  resources: [sparkapplications]
  nameLabels: [sparkoperator.k8s.io/app-name]
  attempt: object.?status.?submissionID.orValue('')
  state: object.?status.?applicationState.?state.orValue('')
  ends: [SUCCEEDING, FAILING]
