apiVersion: v2
name: spark-kueue
description: Kueue quota for Spark on Kubernetes, dynamic allocation included
type: application
version: 0.1.0
appVersion: 0.1.0
# Scheduling gates, matchConditions and ValidatingAdmissionPolicy are all stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [spark, kueue, quota]
