apiVersion: v2
name: logitd
description: Online logistic regression from a Kafka topic, every example learned exactly once
type: application
version: 0.3.0
appVersion: 0.3.0
