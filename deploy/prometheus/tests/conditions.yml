rule_files: [../rules.yml]
tests:
  - name: a wait is one wait, though its reason alternates
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="shop/web-0/app", namespace="shop", pod="web-0", container="app", alert="ContainerWaiting", reason="ImagePullBackOff"}', values: 1x6 stale 1x12}
      - {series: 'container_alert{instance="n1", name="shop/web-0/app", namespace="shop", pod="web-0", container="app", alert="ContainerWaiting", reason="ErrImagePull"}', values: _x7 1 stale}
      - {series: 'container_alert{instance="n1", name="slow", alert="ContainerWaiting", reason="Created"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: ContainerWaiting, eval_time: 14m}
      - alertname: ContainerWaiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, name: shop/web-0/app, namespace: shop, pod: web-0, container: app}
            exp_annotations:
              summary: "A container should run, and has not been started."
              subject: shop/web-0/app on n1
              cause: ImagePullBackOff
              description: Check its image, its volumes and the settings that it refers to. "container_exporter status" on the node has the error of its runtime or the kubelet.

  - name: a wait goes on across a failed scrape, and the exporter's first minute
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x7 stale 5 65+60x20}
      - {series: 'container_alert{instance="n1", name="shop/web-0/app", namespace="shop", pod="web-0", container="app", alert="ContainerWaiting", reason="ImagePullBackOff"}', values: 1x7 stale _ 1x20}
    alert_rule_test:
      - {alertname: ContainerWaiting, eval_time: 14m}
      - alertname: ContainerWaiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, name: shop/web-0/app, namespace: shop, pod: web-0, container: app}
            exp_annotations:
              summary: "A container should run, and has not been started."
              subject: shop/web-0/app on n1
              cause: ImagePullBackOff
              description: Check its image, its volumes and the settings that it refers to. "container_exporter status" on the node has the error of its runtime or the kubelet.

  - name: an alert stays for 5 minutes without its exporter, and one that had ended does not come back
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x9 stale}
      - {series: 'container_alert{instance="n1", name="db", alert="ContainerFailed", reason="Error", cause="RuntimeStopped"}', values: 1x9 stale}
      - {series: 'container_alert{instance="n1", name="mended", alert="ContainerFailed", reason="Error"}', values: _x4 1x4 stale}
    alert_rule_test:
      - alertname: ContainerFailed
        eval_time: 9m
        exp_alerts: &failed
          - exp_labels: {severity: warning, instance: n1, name: db}
            exp_annotations:
              summary: "A service failed and stays down, or a job's owner gave up on it."
              subject: db on n1
              cause: Error/RuntimeStopped
              description: Read its log, and start it again. If it is no longer needed, remove it, delete its Job or reset its unit.
      - {alertname: ContainerFailed, eval_time: 13m, exp_alerts: *failed}
      - {alertname: ContainerFailed, eval_time: 15m}

  - name: a failure that lasts is told, and ends at once
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="db", alert="ContainerFailed", reason="Error", cause="RuntimeStopped"}', values: 1x4 stale}
      - {series: 'container_alert{instance="n1", name="restarted", alert="ContainerFailed", reason="Error"}', values: _ 1 stale}
    alert_rule_test:
      - {alertname: ContainerFailed, eval_time: 1m}
      - {alertname: ContainerFailed, eval_time: 2m, exp_alerts: *failed}
      - {alertname: ContainerFailed, eval_time: 4m, exp_alerts: *failed}
      - {alertname: ContainerFailed, eval_time: 5m}

  - name: a loop is one alert, while it is up and while it is down
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="loop", alert="ContainerCrashLooping", reason="Error"}', values: 1 stale 1 1 stale}
      - {series: 'container_alert{instance="n1", name="loop", alert="ContainerCrashLooping", reason="CrashLoop"}', values: _ 1 stale}
    alert_rule_test:
      - {alertname: ContainerCrashLooping, eval_time: 2m}
      - alertname: ContainerCrashLooping
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, name: loop}
            exp_annotations:
              summary: "A container has failed three times in a row, and has not recovered."
              subject: loop on n1
              cause: Error
              description: Read the log of its last run. "container_exporter status" on the node has its exit code, or why it could not start. Stopping or removing it ends the alert.

  - name: an OOM kill is told at once, with its limit
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="shop/web-0/app", container_label_io_kubernetes_pod_namespace="shop", container_label_io_kubernetes_pod_name="web-0", container_label_io_kubernetes_container_name="app", alert="ContainerOOMKilled", reason="OOMKilled", cause="Machine"}', values: _ 1 stale}
    alert_rule_test:
      - {alertname: ContainerOOMKilled, eval_time: 0m}
      - alertname: ContainerOOMKilled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, name: shop/web-0/app, container_label_io_kubernetes_pod_namespace: shop, container_label_io_kubernetes_pod_name: web-0, container_label_io_kubernetes_container_name: app}
            exp_annotations:
              summary: "A container, or a process in it, was killed for lack of memory."
              subject: shop/web-0/app on n1
              cause: OOMKilled/Machine
              description: The cause says whose limit ran out. Raise that limit, or find what has grown. "container_exporter status" on the node names the process.

  - name: unhealthy for 5 minutes
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="db", alert="ContainerUnhealthy", reason="HealthCheck"}', values: 1x5 stale}
      - {series: 'container_alert{instance="n1", name="blip", alert="ContainerUnhealthy", reason="NotReady"}', values: 1x2 stale}
    alert_rule_test:
      - alertname: ContainerUnhealthy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, name: db}
            exp_annotations:
              summary: "A container runs, and is not healthy."
              subject: db on n1
              cause: HealthCheck
              description: Read the output of its health check or its pod's events, and check what it depends on.
      - {alertname: ContainerUnhealthy, eval_time: 6m}

  - name: one disk is one alert, as it fills
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="a", alert="ContainerDiskWatermarkLow", reason="WritableLayer", device="/dev/vda"}', values: 1x9 stale}
      - {series: 'container_alert{instance="n1", name="b", alert="ContainerDiskWatermarkLow", reason="Volume", device="/dev/vda"}', values: 1x9 stale}
      - {series: 'container_alert{instance="n1", name="a", alert="ContainerDiskWatermarkHigh", reason="WritableLayer", device="/dev/vda"}', values: _x10 1x5}
      - {series: 'container_alert{instance="n1", name="b", alert="ContainerDiskWatermarkHigh", reason="Inodes", device="/dev/vda"}', values: _x10 1x5}
    alert_rule_test:
      - alertname: ContainerDiskWatermarkLow
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: /dev/vda}
            exp_annotations:
              summary: "A file system that containers write to is past the low watermark."
              cause: Space
              subject: /dev/vda on n1
              description: Run "container_exporter status --sort=disk" on the node to see who fills it. Remove unused images, volumes or logs, or enlarge it.
      - {alertname: ContainerDiskWatermarkHigh, eval_time: 5m}
      - alertname: ContainerDiskWatermarkHigh
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, device: /dev/vda}
            exp_annotations:
              summary: "A file system that containers write to is past the high watermark."
              cause: Inodes
              subject: /dev/vda on n1
              description: Run "container_exporter status --sort=disk" on the node to see who fills it. Remove unused images, volumes or logs, or enlarge it.
      - {alertname: ContainerDiskWatermarkLow, eval_time: 11m}

  - name: a container's own limit on disk
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="db", alert="ContainerDiskNearLimit", reason="Volume"}', values: 1x5}
    alert_rule_test:
      - {alertname: ContainerDiskNearLimit, eval_time: 0m}
      - alertname: ContainerDiskNearLimit
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, name: db, reason: Volume}
            exp_annotations:
              summary: "A container is near a limit of its own on files: Volume."
              subject: db on n1
              description: Delete what it no longer needs, or raise that limit. "container_exporter status" on the node names it.

  - name: an upgrade waits for an hour
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="db", alert="ContainerUpgradePending", reason="ImageChanged"}', values: 1x60}
    alert_rule_test:
      - {alertname: ContainerUpgradePending, eval_time: 59m}
      - alertname: ContainerUpgradePending
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, instance: n1, name: db, reason: ImageChanged}
            exp_annotations:
              summary: "A container has another image or size than the one that is wanted: ImageChanged."
              subject: db on n1
              description: Replace the container, or make room on the node for its pod's resize.

  - name: a pod has no node
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="shop/big", namespace="shop", pod="big", alert="PodUnschedulable", reason="Unschedulable"}', values: 1x10}
    alert_rule_test:
      - {alertname: PodUnschedulable, eval_time: 9m}
      - alertname: PodUnschedulable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: shop, pod: big, reason: Unschedulable}
            exp_annotations:
              summary: "The scheduler finds no node for a pod: Unschedulable."
              subject: shop/big
              description: Read the pod's events. Add a node, or change its requests, selectors or tolerations.

  - name: a pod of two containers is evicted
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", namespace="shop", pod="web", workload="web", workload_type="deployment", container="a", name="shop/web/a", alert="PodTerminated", reason="Evicted"}', values: _ 1 stale}
      - {series: 'container_alert{instance="n1", namespace="shop", pod="web", workload="web", workload_type="deployment", container="b", name="shop/web/b", alert="PodTerminated", reason="Evicted"}', values: _ 1 stale}
    alert_rule_test:
      - {alertname: PodTerminated, eval_time: 0m}
      - alertname: PodTerminated
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: shop, pod: web, workload: web, workload_type: deployment, reason: Evicted}
            exp_annotations:
              summary: "The kubelet ended or refused a pod: Evicted."
              subject: shop/web
              description: The pod's status says what the node lacked, or which of its own limits it passed. Correct that, and then delete the failed pods of its workload.

  - name: a CronJob is one alert, as its runs move between nodes
    interval: 1m
    input_series:
      - {series: 'container_exporter_uptime_seconds{instance="n1"}', values: 100+60x70}
      - {series: 'container_exporter_uptime_seconds{instance="n2"}', values: 100+60x70}
      - {series: 'container_alert{instance="n1", name="shop/sync", alert="CronJobFailed", reason="Error", cause="BackoffLimitExceeded"}', values: 1 1 stale}
      - {series: 'container_alert{instance="n2", name="shop/sync", alert="CronJobFailed", reason="Error", cause="DeadlineExceeded"}', values: _ 1 1 stale}
    alert_rule_test:
      - {alertname: CronJobFailed, eval_time: 1m}
      - alertname: CronJobFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, name: shop/sync, namespace: shop}
            exp_annotations:
              summary: "A CronJob's Job has failed, and no later one has succeeded."
              subject: shop/sync
              cause: Error/DeadlineExceeded
              description: Read the log of its last pod, and the events of its Job. The next run that succeeds ends the alert.
      - {alertname: CronJobFailed, eval_time: 3m}
