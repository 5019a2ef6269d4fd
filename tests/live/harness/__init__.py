"""Runs consumer groups on a real Apache Kafka cluster and checks them from outside."""
