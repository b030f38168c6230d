# Alerts for every label mode. The exporter judges what holds for each service, and serves that as
# container_alert. The rules only wait. docs/alerts.md says what to do about each.
groups:
  - name: container-exporter.services
    rules:
      # What held stays while the exporter cannot be scraped, and in its first minute, for up to 5 minutes. So a
      # rollout neither resolves an alert nor starts its wait again. keep_firing_for would do only the first,
      # and would also delay the end of every alert.
      - record: service:container_alert:last
        expr: |
          container_alert
          or (
            service:container_alert:last and last_over_time(container_alert[5m])
            unless on (job, instance) container_exporter_uptime_seconds > 60
          )

      # The reason and the cause of an outage are no labels: they can change while it lasts.
      - alert: ContainerOOMKilled
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerOOMKilled"})
        labels:
          severity: warning
        annotations:
          summary: A container, or a process in it, was killed for lack of memory.
          subject: &container >-
            {{ with $labels }}
            {{- with or .namespace .container_label_io_kubernetes_pod_namespace }}{{ . }}/{{ end }}
            {{- with or .pod .container_label_io_kubernetes_pod_name }}{{ . }}/{{ end }}
            {{- or .container .container_label_io_kubernetes_container_name .name }} on {{ .instance }}
            {{- end }}
          cause: &cause >-
            {{ with printf "service:container_alert:last{alert=~'Container(OOMKilled|CrashLooping|Failed|Waiting|Unhealthy)',instance=%q,name=%q}" $labels.instance $labels.name | query }}
            {{- with (. | first).Labels }}{{ .reason }}{{ with .cause }}/{{ . }}{{ end }}{{ end }}
            {{- end }}
          description: The cause says whose limit ran out. Raise that limit, or find what has grown. "container_exporter status" on the node names the process.

      - alert: ContainerCrashLooping
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerCrashLooping"})
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: A container has failed three times in a row, and has not recovered.
          subject: *container
          cause: *cause
          description: Read the log of its last run. "container_exporter status" on the node has its exit code, or why it could not start. Stopping or removing it ends the alert.

      - alert: ContainerFailed
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerFailed"})
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A service failed and stays down, or a job's owner gave up on it.
          subject: *container
          cause: *cause
          description: Read its log, and start it again. If it is no longer needed, remove it, delete its Job or reset its unit.

      - alert: ContainerWaiting
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerWaiting"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A container should run, and has not been started.
          subject: *container
          cause: *cause
          description: Check its image, its volumes and the settings that it refers to. "container_exporter status" on the node has the error of its runtime or the kubelet.

      - alert: ContainerUnhealthy
        expr: max without (alert, reason, cause) (service:container_alert:last{alert="ContainerUnhealthy"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A container runs, and is not healthy.
          subject: *container
          cause: *cause
          description: Read the output of its health check or its pod's events, and check what it depends on.

      # One alert for a CronJob, on whichever nodes it runs.
      - alert: CronJobFailed
        expr: label_replace(group by (job, cluster, name) (service:container_alert:last{alert="CronJobFailed"}), "namespace", "$1", "name", "([^/]+)/.*")
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A CronJob's Job has failed, and no later one has succeeded.
          subject: "{{ $labels.name }}"
          cause: >-
            {{ with printf "service:container_alert:last{alert='CronJobFailed',name=%q}" $labels.name | query }}
            {{- with (. | first).Labels }}{{ .reason }}/{{ .cause }}{{ end }}
            {{- end }}
          description: Read the log of its last pod, and the events of its Job. The next run that succeeds ends the alert.

      - alert: PodUnschedulable
        expr: max without (alert, name) (service:container_alert:last{alert="PodUnschedulable"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The scheduler finds no node for a pod: {{ $labels.reason }}."
          subject: &pod >-
            {{ or $labels.namespace $labels.container_label_io_kubernetes_pod_namespace }}/
            {{- or $labels.pod $labels.container_label_io_kubernetes_pod_name }}
          description: Read the pod's events. Add a node, or change its requests, selectors or tolerations.

      # One alert for a pod. It does not wait: the pod may soon be deleted.
      - alert: PodTerminated
        expr: |
          group by (job, instance, node, reason, namespace, pod, workload, workload_type, container_label_io_kubernetes_pod_namespace, container_label_io_kubernetes_pod_name) (
            service:container_alert:last{alert="PodTerminated"}
          )
        labels:
          severity: warning
        annotations:
          summary: "The kubelet ended or refused a pod: {{ $labels.reason }}."
          subject: *pod
          description: The pod's status says what the node lacked, or which of its own limits it passed. Correct that, and then delete the failed pods of its workload.

      - alert: ContainerMemoryNearLimit
        expr: max without (alert, reason) (service:container_alert:last{alert="ContainerMemoryNearLimit"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A container's memory without caches, or its swap, is past 90% of its limit.
          subject: *container
          description: Raise the limit, or find what has grown, before the kernel kills it. "container_exporter status" on the node says which it is.

      - alert: ContainerPIDsNearLimit
        expr: max without (alert, reason) (service:container_alert:last{alert="ContainerPIDsNearLimit"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A container's processes and threads are past 90% of their limit.
          subject: *container
          description: Look for zombies or a pool of threads that grows, or raise the limit. At the limit it can start no more.

      - alert: ParentCgroupNearLimit
        expr: max without (alert) (service:container_alert:last{alert="ParentCgroupNearLimit"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A pod or a slice is past 90% of a limit that its containers share: {{ $labels.reason }}."
          subject: "{{ $labels.name }} on {{ $labels.instance }}"
          description: Raise that limit, or find which of its containers has grown. "container_exporter status" on the node lists them.

      # One alert for a disk, however many containers write to it.
      - alert: ContainerDiskWatermarkLow
        expr: group by (job, instance, node, device) (service:container_alert:last{alert="ContainerDiskWatermarkLow"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A file system that containers write to is past the low watermark.
          subject: &device "{{ $labels.device }} on {{ $labels.instance }}"
          cause: &lack >-
            {{ if printf "service:container_alert:last{reason='Inodes',instance=%q,device=%q}" $labels.instance $labels.device | query }}Inodes{{ else }}Space{{ end }}
          description: &fills Run "container_exporter status --sort=disk" on the node to see who fills it. Remove unused images, volumes or logs, or enlarge it.

      - alert: ContainerDiskWatermarkHigh
        expr: group by (job, instance, node, device) (service:container_alert:last{alert="ContainerDiskWatermarkHigh"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A file system that containers write to is past the high watermark.
          subject: *device
          cause: *lack
          description: *fills

      - alert: ContainerDiskNearLimit
        expr: max without (alert) (service:container_alert:last{alert="ContainerDiskNearLimit"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "A container is near a limit of its own on files: {{ $labels.reason }}."
          subject: *container
          description: Delete what it no longer needs, or raise that limit. "container_exporter status" on the node names it.

      - alert: ContainerUpgradePending
        expr: max without (alert) (service:container_alert:last{alert="ContainerUpgradePending"})
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "A container has another image or size than the one that is wanted: {{ $labels.reason }}."
          subject: *container
          description: Replace the container, or make room on the node for its pod's resize.

      - alert: ContainerCPUThrottled
        expr: max without (alert, reason) (service:container_alert:last{alert="ContainerCPUThrottled"})
        for: 15m
        labels:
          severity: info
        annotations:
          summary: A container reaches its CPU quota in over 25% of its periods.
          subject: *container
          description: If it is slow, raise its CPU limit, or give it fewer threads.

  # Here and below, last_over_time keeps an alert across a scrape that fails.
  - name: container-exporter.resources
    rules:
      - alert: CountedResourceExhausted
        expr: last_over_time(machine_resource_requested[2m]) == (last_over_time(machine_resource_allocatable[2m]) > 0)
        for: 15m
        labels:
          severity: info
        annotations:
          summary: All {{ $value }} of a counted resource are held.
          subject: &resource "{{ $labels.resource }} on {{ $labels.instance }}"
          description: No further container that asks for it fits on this node. Stop a holder, or add more of it.

      - alert: CountedResourceOvercommitted
        expr: last_over_time(machine_resource_requested[2m]) - last_over_time(machine_resource_allocatable[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Containers hold {{ $value }} more of a counted resource than the node has.
          subject: *resource
          description: Its capacity was lowered, or a container was started without room. Stop a holder, or raise the capacity.

  - name: container-exporter.exporter
    rules:
      - alert: ContainerRuntimeDown
        expr: last_over_time(container_exporter_runtime_up[1m]) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A runtime does not answer, so new containers have no names and no conditions.
          subject: "{{ $labels.runtime }} on {{ $labels.instance }}"
          description: Check that the runtime runs. The exporter's log and "container_exporter doctor" on the node have the error.

      # It covers a runtime whose socket was never found. Each named container has a health state.
      - alert: ContainersNameless
        expr: |
          last_over_time(container_exporter_nameless_cgroups[2m]) > 0
          unless on (job, instance)
          last_over_time(container_exporter_nameless_cgroups[2m]) <= on (job, instance) count by (job, instance) (last_over_time(container_health_state[2m]))
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No runtime names {{ $value }} of a node's containers, so no other alert covers them.
          subject: "{{ $labels.instance }}"
          description: Run "container_exporter doctor" on the node. Most often the runtime's socket is not mounted, or is in an unusual place.

      # A target is told by what it served, as the job's name is yours to choose.
      - alert: ContainerExporterDown
        expr: up == 0 and on (job, instance) last_over_time(container_exporter_build_info[1d])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An exporter cannot be scraped, so its node's other alerts are silent.
          subject: "{{ $labels.instance }}"
          description: Check that the node is up and the exporter runs. The page of targets in Prometheus has the error.

      # A deleted pod leaves no target to be down. kube-state-metrics or the kubelet shows that the
      # node is still there. If neither is scraped, a removed node looks the same, so that fires briefly.
      - alert: ContainerExporterGone
        expr: |
          (
            group by (node) (last_over_time(container_exporter_build_info{node!=""}[1d]))
            and on (node) (kube_node_info or up{job="kubelet", metrics_path="/metrics"})
            or
            group by (node) (last_over_time(container_exporter_build_info{node!=""}[1h]))
            unless on () (kube_node_info or up{job="kubelet", metrics_path="/metrics"})
          )
          unless on (node) (up and on (job, instance) last_over_time(container_exporter_build_info[1d]))
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: A node's exporter is no longer a target, so the node's other alerts are silent.
          subject: "{{ $labels.node }}"
          description: Check that the DaemonSet has a pod on that node, and that it tolerates the node's taints.

      # The replica has no node, so the rule above misses it. Its instance is set by the shipped scrape configurations.
      - alert: UnscheduledPodsExporterGone
        expr: |
          group by (instance) (last_over_time(container_exporter_build_info{instance="unscheduled-pods"}[1d]))
          unless on (instance) (up and on (job, instance) last_over_time(container_exporter_build_info{instance="unscheduled-pods"}[1d]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The replica for unscheduled pods is no longer a target, so PodUnschedulable is silent.
          subject: "{{ $labels.instance }}"
          description: Check that its Deployment has one replica, and read the events of its pod, which may itself find no node.

      - alert: ContainerScrapeIncomplete
        expr: last_over_time(container_scrape_error[2m]) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An exporter's scrapes lack some series.
          subject: "{{ $labels.instance }}"
          description: The exporter's log names the cause, and its remedy.

      # A path that holds a container's whole id is on one node alone.
      - alert: ContainerMetricsDuplicated
        expr: count(count by (id) (container_memory_working_set_bytes{name!="", id=~".*[0-9a-f]{64}.*"}) > 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Containers are scraped twice, so sums double.
          subject: "{{ $value }} of them"
          description: Stop scraping the kubelet's /metrics/cadvisor, or cAdvisor.
