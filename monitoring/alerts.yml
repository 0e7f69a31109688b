# SPDX-License-Identifier: LGPL-3.0-or-later
# Prometheus alert rules for the metrics of `ldb-fast status --prometheus`.
# Shadow mode that an administrator asked for fires none of them.
groups:
  - name: ldb-fast
    rules:
      - alert: LdbFastFault
        expr: ldb_fast_health == 2
        labels:
          severity: critical
        annotations:
          summary: ldb-fast on {{ $labels.instance }} gave an answer unlike stock's, or kept crashing
          description: Stock Samba answers in its place. Run `ldb-fast status`, and see Samba's log.

      # The wait covers the rebuild after a reboot, and a planned restart of samba.
      - alert: LdbFastNeedsAttention
        expr: ldb_fast_problems > 0 and ldb_fast_health == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: ldb-fast on {{ $labels.instance }} has a problem that has not cleared
          description: Searches may be at stock's speed. `ldb-fast status` gives the cause and the remedy.

      - alert: LdbFastNotEnabled
        expr: ldb_fast_health == 3
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: ldb-fast on {{ $labels.instance }} is not enabled
          description: Run `ldb-fast enable`, or disable ldb-fast-prometheus.timer and remove ldb_fast.prom.

      - alert: LdbFastCrashed
        expr: increase(ldb_fast_crashes_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: A Samba process on {{ $labels.instance }} died during a request
          description: See Samba's log. ldb-fast switches itself off if this goes on.

      - alert: LdbFastKeepsRepairing
        expr: increase(ldb_fast_repairs_started_total[6h]) > 10
        labels:
          severity: warning
        annotations:
          summary: ldb-fast on {{ $labels.instance }} keeps rebuilding its indexes
          description: Some program probably writes to the database without ldb-fast. Samba's log gives each cause.

      - alert: LdbFastMemoryLow
        expr: ldb_fast_tmpfs_free_bytes / ldb_fast_tmpfs_size_bytes < 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The tmpfs that holds ldb-fast's indexes on {{ $labels.instance }} is nearly full
          description: Stock answers when it is full. Enlarge it, or lower `ldb_fast:cache size`.

      - alert: LdbFastOnlyNarrows
        expr: ldb_fast_level{level="narrow"} == 1 unless ignoring (level) ldb_fast_shadow == 1
        for: 1d
        labels:
          severity: info
        annotations:
          summary: ldb-fast on {{ $labels.instance }} runs at its narrow level, as after a Samba update
          description: There is more to gain. `ldb-fast status` says how.

      # The timer leaves an empty file when `status` fails, and an old one when it has stopped.
      - alert: LdbFastMetricsMissing
        expr: >-
          time() - node_textfile_mtime_seconds{file=~"(.*/)?ldb_fast.prom"} > 600
          or node_textfile_mtime_seconds{file=~"(.*/)?ldb_fast.prom"}
          unless on (instance) ldb_fast_health
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: ldb-fast's metrics on {{ $labels.instance }} are out of date or empty
          description: See `systemctl status ldb-fast-prometheus.service`.
