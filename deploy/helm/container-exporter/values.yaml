# false renders nothing. A parent chart can name it as this one's condition.
enabled: true
# The objects are named after the release. A nameOverride is appended to that, and is the label app.kubernetes.io/name.
# A fullnameOverride takes the name's place.
nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
# For every object and pod, but for no selector.
commonLabels: {}

image:
  # Where you pushed the image.
  repository: container_exporter
  # Empty means the chart's version.
  tag: ""
  # Such as sha256:… It pins the image, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []
# Further Secrets, each as a name or as {name: …}.
imagePullSecrets: []
global:
  # It takes the place of the host in image.repository, or is put before a repository that has none.
  imageRegistry: ""
  imagePullSecrets: []

# kubelet or raw.
labelMode: kubelet
# Groups of metrics to turn on or off, such as {tcp: true, disk: false}.
groups: {}
metrics:
  # Families to serve, and to leave out. allow: [lean] is what the usual dashboards and our alerts need.
  allow: []
  deny: []
  # These are left out too, unless allow names any family. kube-prometheus-stack drops them from the kubelet's.
  defaultDeny:
    - container_cpu_cfs_throttled_seconds_total
    - container_cpu_system_seconds_total
    - container_cpu_user_seconds_total
    - container_file_descriptors
    - container_memory_mapped_file
    - container_spec_cpu_*
    - container_spec_memory_reservation_limit_bytes
    - container_spec_memory_swap_limit_bytes
    - container_threads_max
labels:
  # Keys of pods' and containers' labels to put on their series, such as [team].
  allow: []
# Puts workload and workload_type on each pod's series.
workloadLabels: false
# Serves each pod's own cgroup and its sandbox, as the kubelet does. Without them a pod still has its containers and its network.
podCgroups: false
logLevel: info
diskWatermarks:
  low: 85%
  high: 90%
port: 8080

# From here to updateStrategy, the values are the DaemonSet's alone.
# Further flags, such as [--env.allow=APP_].
extraArgs: []
# Variables by name, such as {GOGC: "50"}.
env: {}
envFrom: []
extraVolumes: []
extraVolumeMounts: []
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
affinity: {}
daemonsetAnnotations: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

revisionHistoryLimit: 10
podLabels: {}
podAnnotations: {}
serviceAccount:
  # With false, all pods run as the account that is named.
  create: true
  # Empty means the DaemonSet's name.
  name: ""
  annotations: {}
rbac:
  # With false the chart makes no role and no binding.
  create: true

tls:
  # A Secret with tls.crt, tls.key and ca.crt. Without one, each pod signs its own certificate.
  secretName: ""
  # The name in that certificate, which the ServiceMonitors verify. Empty means NAME.NAMESPACE.svc, with the DaemonSet's name.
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
  # Alerts to leave out, such as {ContainerCPUThrottled: true}. false keeps one that omitMixinOverlap leaves out.
  disabled: {}
  # Leaves out the alerts for which kubernetes-mixin, and so kube-prometheus, has one of its own.
  omitMixinOverlap: false
  # For every alert, such as {team: platform}.
  additionalRuleLabels: {}

# A ConfigMap with the dashboard, which Grafana's sidecar finds by these labels.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
  # Empty means the exporter's.
  namespace: ""

# One replica that reports the pods that have no node.
unscheduledPods:
  enabled: false
  resources:
    requests:
      cpu: 5m
      memory: 32Mi
    limits:
      memory: 256Mi
  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}

# Only these peers may connect.
networkPolicy:
  enabled: false
  from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring

# Further objects, each as a map or as text. They are rendered as templates.
extraManifests: []
