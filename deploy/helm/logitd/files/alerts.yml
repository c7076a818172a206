# Read by Compose's Prometheus and by the chart, which rewrites the job of every selector.
# docs/runbook.md has an entry for each alert.
groups:
  - name: logitd-running
    rules:
      - alert: LogitdDown
        expr: up{job="logitd"} == 0 or absent(logitd_ready{job="logitd"}) unless on (job) up{job="logitd"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Prometheus cannot reach the worker or one of its replicas.}

      - alert: LogitdHalted
        expr: logitd_halted{job="logitd"} == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Learning waits for a person; the worker's log says what to do.}

      - alert: LogitdNotReady
        expr: |
          logitd_ready{job="logitd"} == 0 unless ignoring (reason) logitd_halted{job="logitd"}
          or logitd_replica_ready{job="logitd"} == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The worker or a scorer cannot get on with its topic.}

      - alert: LogitdStalled
        expr: |
          sum without (partition) (logitd_consumer_lag{job="logitd"}) > 0
          and (rate(logitd_examples_total{job="logitd"}[5m]) or rate(logitd_replica_predictions_total{job="logitd"}[5m]))
            + rate(logitd_skipped_total{job="logitd"}[5m])
            + sum without (reason) (rate(logitd_rejected_total{job="logitd"}[5m])) == 0
          unless ignoring (reason) logitd_halted{job="logitd"}
          unless ignoring (reason) logitd_join_waiting{job="logitd", reason="window"} == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Records are waiting and none are being read.}

      - alert: LogitdLagGrowing
        expr: |
          sum without (partition) (logitd_consumer_lag{job="logitd"}) > 1000
          and sum without (partition) (deriv(logitd_consumer_lag{job="logitd"}[10m])) > 0
          and max without (partition) (logitd_consumer_lag_seconds{job="logitd"}) > 60
          unless ignoring (reason) logitd_halted{job="logitd"}
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The topic fills faster than it is learned or scored.}

      # Not the checkpoint's age, which also grows when there is nothing to save.
      - alert: LogitdCheckpointStale
        expr: logitd_unsaved_seconds{job="logitd"} > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: What was learned is not reaching the disk.}

      - alert: LogitdRejectionsHigh
        expr: |
          sum without (reason) (increase(logitd_rejected_total{job="logitd"}[15m])) > 10
            > 0.05 * (
              increase(logitd_examples_total{job="logitd"}[15m])
              or increase(logitd_replica_predictions_total{job="logitd"}[15m])
            )
        for: 10m
        labels: {severity: warning}
        annotations: {summary: More than one message is rejected for every twenty that are learned or scored.}

      # No label, where the model's label rate promises twenty. A model that has never had one expects 1%.
      # A worker in a backlog may have read all its labels long before it matches them.
      - alert: LogitdLabelsSilent
        expr: |
          (
            increase(logitd_examples_total{job="logitd"}[2m])
              * (logitd_label_rate{job="logitd"} > 0 or logitd_label_rate{job="logitd"} + 0.01) > 20
              and increase(logitd_join_labels_total{job="logitd"}[2m]) == 0
            or increase(logitd_examples_total{job="logitd"}[1h])
              * (logitd_label_rate{job="logitd"} > 0 or logitd_label_rate{job="logitd"} + 0.01) > 20
              and increase(logitd_join_labels_total{job="logitd"}[1h]) == 0
          ) unless (
            increase(logitd_join_matched_labels_total{job="logitd"}[2m]) > 0
            and max without (partition) (logitd_consumer_lag_seconds{job="logitd"}) > 60
          )
        labels: {severity: critical}
        annotations: {summary: Examples flow while no labels come; all will be learned as negative.}

      - alert: LogitdReplicaHolding
        expr: logitd_replica_holding{job="logitd"} == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: A replica refuses newer models; it will take one when its hold runs out.}

  # Each asks for a difference that is both large and beyond chance, so that a rare label raises no alarm.
  - name: logitd-quality
    rules:
      - alert: LogitdWorseThanBaseRate
        expr: |
          logitd_normalised_entropy{job="logitd"} > 1.01
          and logitd_excess_loss_z_score{job="logitd"} > 4
          and ignoring (model) logitd_model_examples{job="logitd"} >= 50000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Always predicting the base rate would beat the model.}

      - alert: LogitdMiscalibrated
        expr: |
          abs(logitd_calibration_z_score{job="logitd"}) > 4
          and ignoring (model) logitd_model_examples{job="logitd"} >= 50000
          unless logitd_calibration_ratio{job="logitd"} > 0.8 < 1.25
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The model predicts far more or far fewer positives than arrive.}

      - alert: LogitdLabelsCollapsed
        expr: logitd_label_shift{job="logitd"} == 1
        for: 30s
        labels: {severity: critical}
        annotations: {summary: The share of positive labels has collapsed or exploded.}

      - alert: LogitdFieldChanged
        expr: logitd_field_changed{job="logitd"} == 1
        labels: {severity: warning}
        annotations: {summary: A common field is gone or has other values than the model learned.}

      # The odds halved or doubled. A rate's asin(sqrt()) has a standard error of 1 / (2 sqrt(n)) at any rate.
      - alert: LogitdLabelRateShifted
        expr: |
          abs(
            ln(1 / logitd_recent_label_rate{job="logitd", model="learning"} - 1)
            - ln(1 / logitd_recent_label_rate{job="logitd", model="learning"} offset 1h - 1)
          ) > 0.693
          and 2 * abs(
            asin(sqrt(logitd_recent_label_rate{job="logitd"}))
            - asin(sqrt(logitd_recent_label_rate{job="logitd"} offset 1h))
          ) / sqrt(
            1 / sum without (label) (logitd_recent_examples{job="logitd"})
            + 1 / sum without (label) (logitd_recent_examples{job="logitd"} offset 1h)
          ) > 4
        for: 1m
        labels: {severity: warning}
        annotations: {summary: The share of positive labels is very different from an hour ago.}

      - alert: LogitdTooGoodToBeTrue
        expr: |
          logitd_roc_auc{job="logitd", model="learning"} > 0.999
          and min without (label) (logitd_recent_examples{job="logitd"}) >= 10
          and ignoring (model) logitd_model_examples{job="logitd"} >= 10000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The model is nearly perfect; a field may leak the label.}
