{{- if and .Values.enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "container-exporter.metadata" (dict "root" . "name" (include "container-exporter.fullname" .)) }}
spec:
  podSelector:
    matchLabels:
      {{- include "container-exporter.selector" (dict "root" .) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .Values.networkPolicy.from }}
      ports:
        - port: metrics
          protocol: TCP
{{- end }}
