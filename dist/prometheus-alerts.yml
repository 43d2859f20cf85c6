# Example alerts for `howdah serve`. They expect a scrape job that is named howdah.
groups:
  - name: howdah
    rules:
      # While this fires, the others cannot.
      - alert: HowdahDown
        expr: up{job="howdah"} == 0 or absent(up{job="howdah"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: howdah does not answer, so backups may have stopped

      - alert: HowdahObjectiveMissed
        expr: howdah_objective_missed == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} has no complete restore point within its RPO"

      - alert: HowdahMassChange
        expr: howdah_mass_change == 1
        labels: { severity: critical }
        annotations:
          summary: "Much of the source of {{ $labels.job_name }} was deleted or overwritten"

      - alert: HowdahDrillFailed
        expr: howdah_last_run_failed{task="drill"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} could not be restored in its last drill"

      # The wait lets a retry succeed first.
      - alert: HowdahRunsFail
        expr: howdah_last_run_failed{task!="drill"} == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The last {{ $labels.task }} of {{ $labels.job_name }} failed"

      - alert: HowdahPointsUnconfirmed
        expr: howdah_target_failed == 1 or howdah_objective_unconfirmed == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The target of {{ $labels.job_name }} does not confirm its restore points"

      - alert: HowdahReplicationBehind
        expr: (howdah_replication_lag_seconds > 300 or howdah_replication_failed == 1) unless howdah_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The mirror of {{ $labels.job_name }} is not keeping up"

      - alert: HowdahCellsExpiring
        expr: howdah_expiring == 1
        labels: { severity: critical }
        annotations:
          summary: "A TTL will soon drop cells that {{ $labels.job_name }} has not archived"

      - alert: HowdahDataLate
        expr: howdah_data_late == 1
        labels: { severity: warning }
        annotations:
          summary: "The data that {{ $labels.job_name }} waits for is late"

      - alert: HowdahOverrunning
        expr: howdah_overrunning == 1
        labels: { severity: warning }
        annotations:
          summary: "The backups of {{ $labels.job_name }} keep outlasting their interval"

      - alert: HowdahIngestRefuses
        expr: howdah_ingest_running == 0 or howdah_ingest_pushing_back == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The ingest {{ $labels.ingest }} takes no events"

      - alert: HowdahIngestBehind
        expr: howdah_ingest_backlog_age_seconds > 1800
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} is over half an hour behind"

      - alert: HowdahIngestSpoolFails
        expr: howdah_ingest_spool_failed == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A file stays in the spool of {{ $labels.ingest }}"

      - alert: HowdahIngestLostEvents
        expr: increase(howdah_ingest_lost_events_total[1d]) > 0
        labels: { severity: critical }
        annotations:
          summary: "Damage to the log has kept events from {{ $labels.destination }}"

      - alert: HowdahLeftPaused
        expr: howdah_paused == 1
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} has been paused for a day"

      - alert: HowdahReloadFailed
        expr: howdah_reload_failed == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: howdah refused its configuration file, and would not start with it
