"""Talking to brokers: connections, logins and metadata. Messages are encoded by kafka-python."""
