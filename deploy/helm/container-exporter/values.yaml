image:
  # Where you pushed the image.
  repository: container_exporter
  # Empty means the chart's version.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# kubelet or raw.
labelMode: kubelet
# Groups of metrics to turn on or off, such as {tcp: true, disk: false}.
groups: {}
# Families to serve, and to leave out. allow: [lean] is what the usual dashboards and our alerts need.
metrics:
  allow: []
  deny: []
logLevel: info
diskWatermarks:
  low: 85%
  high: 90%
port: 8080
# Further flags, such as [--labels.allow=team].
extraArgs: []

resources:
  requests:
    cpu: 10m
    memory: 72Mi
  limits:
    memory: 256Mi
# With a lower class, the exporter is preempted or evicted when its node is in trouble.
priorityClassName: system-node-critical
# None, where the node's / is not a shared mount. Volumes that are mounted later are then not measured.
mountPropagation: HostToContainer
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
podLabels: {}
podAnnotations: {}

tls:
  # A Secret with tls.crt, tls.key and ca.crt. Without one, each pod signs its own certificate.
  secretName: ""
  # The name in that certificate, which the ServiceMonitors verify. Empty means RELEASE.NAMESPACE.svc.
  serverName: ""

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  # Empty means Prometheus' own.
  interval: ""
  scrapeTimeout: ""
  # A scrape with more samples fails. 0 is no limit.
  sampleLimit: 0
  # These follow the chart's own, in both ServiceMonitors.
  relabelings: []
  metricRelabelings: []
  # By default Prometheus sends its pod's token, by bearerTokenFile. Each of the next three takes that file's place.
  # A Secret with the token of an account that may only get nodes/metrics. Grafana Alloy needs this or authorization.
  tokenSecret:
    create: false
  # A token in a Secret of yours, such as {credentials: {name: scraper, key: token}}.
  authorization: {}
  # One of your Prometheus' scrapeClasses. If it has no authorization, give the token in one of the other ways too.
  scrapeClass: ""
  # A path is always used, and "" never uses a file. null leaves it to the three above.
  bearerTokenFile: null
  # This account may discover targets in the release's namespace. An empty name grants nothing.
  prometheusServiceAccount:
    name: prometheus-k8s
    namespace: monitoring
rules:
  enabled: false
  labels: {}

# One replica that reports the pods that have no node.
unscheduledPods:
  enabled: false
  resources:
    requests:
      cpu: 5m
      memory: 32Mi
    limits:
      memory: 256Mi

# Only these peers may connect.
networkPolicy:
  enabled: false
  from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
