# Example Prometheus alert rules for celeryflow. Scrape Flower's /metrics, and fit the thresholds to your flows.
groups:
  - name: celeryflow
    rules:
      - alert: CeleryflowUnreadable
        expr: celeryflow_up == 0 or absent(celeryflow_up)
        for: 2m
        annotations:
          summary: Flower is down, or cannot read celeryflow's database. Run `celeryflow doctor`.
      - alert: CeleryflowScheduleBehind
        expr: celeryflow_schedule_lag_seconds > 120
        for: 2m
        annotations:
          summary: "A run of {{ $labels.flow }} is due but was not created. Is beat running?"
      - alert: CeleryflowSweeperStopped
        expr: celeryflow_last_sweep_age_seconds > 180
        for: 2m
        annotations:
          summary: No worker is sweeping, so timers do not fire and lost work is not recovered.
      - alert: CeleryflowQueueUnserved
        expr: celeryflow_queue_served == 0
        for: 2m
        annotations:
          summary: "The queue {{ $labels.queue }} has work and no worker."
      - alert: CeleryflowQueueSlow
        expr: celeryflow_queue_wait_seconds > 600
        for: 5m
        annotations:
          summary: "Work has waited over ten minutes in {{ $labels.queue }}."
      - alert: CeleryflowRunFailed
        expr: celeryflow_runs{state="failed"} > min_over_time(celeryflow_runs{state="failed"}[30m])
        annotations:
          summary: "A run of {{ $labels.flow }} failed in the last half hour."
      - alert: CeleryflowRunLate
        expr: celeryflow_late_runs > 0
        annotations:
          summary: "{{ $value }} runs of {{ $labels.flow }} are past their deadline. The Flows tab names the cause."
      - alert: CeleryflowRunWaitingLong
        expr: celeryflow_oldest_waiting_run_seconds > 6 * 3600 unless on (flow) celeryflow_paused == 1
        annotations:
          summary: "A run of {{ $labels.flow }} has been waiting for over six hours."
      - alert: CeleryflowAttemptsLost
        expr: celeryflow_lost_attempts_last_hour > 3
        annotations:
          summary: "Workers keep dying under {{ $labels.flow }}. Look for out-of-memory kills."
