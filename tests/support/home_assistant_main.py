"""Runs Home Assistant core with only MQTT and automations on. It needs Home Assistant's Python.

    python home_assistant_main.py CONFIG_FOLDER BROKER_PORT

Each state change, logged warning and notification is printed as a line of JSON.
"""

import asyncio
import logging
import signal
import sys
from types import MappingProxyType

from homeassistant import auth, bootstrap, config, config_entries, core, core_config, loader, setup
from homeassistant.helpers.json import json_dumps

LOOPBACK = "127.0.0.1"


def say(kind, **fields):
    print(json_dumps({"type": kind, **fields}), flush=True)


class Warnings(logging.Handler):
    def emit(self, record):
        say("warning", logger=record.name, text=self.format(record))


def keep_to_loopback(event, arguments):
    """An audit hook, which is called before the socket is used."""
    if event == "socket.bind" and arguments[1] == ("", 0):
        return  # a client's own end, before it connects
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in (LOOPBACK, "::1"):
        say("warning", logger="sockets", text=f"{event} {host} was refused")
        raise PermissionError(f"{host} is not loopback")


def broker_entry(port):
    """What the MQTT integration's form stores."""
    return config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": LOOPBACK, "port": port, "protocol": "5"},
        options={},
        source="user",
        version=2,
        minor_version=1,
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )


async def run(folder, broker_port):
    from homeassistant.components.network import util

    # Home Assistant finds its own address by pointing a socket at a public one.
    util.async_get_source_ip = lambda _: LOOPBACK

    @core.callback
    def changed(event):
        state = event.data["new_state"]
        now = state and {"state": state.state, "attributes": dict(state.attributes)}
        say("state", entity=event.data["entity_id"], now=now)

    @core.callback
    def notify(call):
        say("notification", phone=call.service, **call.data)

    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    assert await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    await core_config.async_process_ha_core_config(hass, settings["homeassistant"])
    hass.bus.async_listen("state_changed", changed)
    for phone in ("every", "calm", "choosy", "default", "own"):
        hass.services.async_register("notify", phone, notify)
    for domain in ("homeassistant", "mqtt", "automation"):
        assert await setup.async_setup_component(hass, domain, settings), domain
    if not hass.config_entries.async_entries("mqtt"):
        await hass.config_entries.async_add(broker_entry(broker_port))
    stopping = asyncio.Event()
    hass.loop.add_signal_handler(signal.SIGTERM, stopping.set)
    await hass.async_start()
    await hass.async_block_till_done()
    say("started")
    await stopping.wait()
    await hass.async_stop()


if __name__ == "__main__":
    sys.addaudithook(keep_to_loopback)
    logging.getLogger().addHandler(Warnings(logging.WARNING))
    asyncio.run(run(sys.argv[1], int(sys.argv[2])))
