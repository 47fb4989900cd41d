"""A running MQTT broker."""

import pytest


@pytest.fixture
def broker(program, tmp_path):
    from broker_support import Broker

    broker = Broker(program("mosquitto"), tmp_path)
    broker.start()
    yield broker
    broker.stop()
