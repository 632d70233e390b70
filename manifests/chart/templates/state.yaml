# The replicas fill these two. They are listed so that they go with the rest.
apiVersion: v1
kind: Secret
metadata:
  name: spark-kueue-certs
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "labels" . | nindent 4 }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: spark-kueue
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "labels" . | nindent 4 }}
