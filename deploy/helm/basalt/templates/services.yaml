apiVersion: v1
kind: Service
metadata:
  name: {{ include "basalt.name" . }}
  labels: {{- include "basalt.selector" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "basalt.selector" . | nindent 4 }}
    app.kubernetes.io/component: aggregator
  ports:
    - {name: http, port: 8480, targetPort: http}
    - {name: postgres, port: 5480, targetPort: postgres}
---
# Every node, for scraping /metrics. Nodes find each other through etcd.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "basalt.name" . }}-nodes
  labels: {{- include "basalt.selector" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "basalt.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8480, targetPort: http}
