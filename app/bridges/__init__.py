"""Subscribers to the journal that pass events on to other programs: MQTT and webhooks."""
